package geminicli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// oldestVersion is the oldest CLI whose confinement has been tested.
const oldestVersion = "0.61.0"

// errCrash is the cause of every fault that a new process might not repeat.
var errCrash = errors.New("the Gemini CLI failed")

func isCrash(err error) bool { return errors.Is(err, errCrash) }

func errCrashed(how string) error {
	return fault.Wrap(fault.CLIFailed, fmt.Errorf("%w: %s", errCrash, how),
		"ask again, which starts a new one; if it keeps failing, run `gemini-consult doctor`")
}

var reinstallHint = "run `npm install -g " + cliPackage + "@" + PinnedVersion() + "`, then `gemini-consult doctor`"

var errClosed = fault.New(fault.Cancelled, "gemini-consult is shutting down", "ask again once it is back")

func errNoACP(how string) error {
	return fault.New(fault.CLITooOld, "the Gemini CLI is too old or does not speak ACP: "+how, reinstallHint)
}

func errUnsafe(what string) error {
	return fault.New(fault.UnsafeCLI, "the Gemini CLI "+what+", so it was stopped",
		"look for a system-wide Gemini policy that forces tools on, or "+reinstallHint)
}

func errSignIn(why string) error {
	return fault.New(fault.SignInRequired, "the Gemini CLI cannot sign in: "+why,
		"run `gemini` once to sign in again; or "+gemini.GetKeyHint+", and "+gemini.SelectKeyHint)
}

func errNoAnswer(stopReason acp.StopReason) error {
	switch stopReason {
	case acp.StopReasonMaxTokens:
		return fault.New(fault.TooLarge, "the request is larger than the model's context",
			"send less context or fewer files")
	case acp.StopReasonMaxTurnRequests:
		return fault.New(fault.EmptyResponse, "Gemini kept calling tools and gave no answer within max_api_calls",
			"ask a narrower question, or attach the files that matter")
	case acp.StopReasonEndTurn, acp.StopReasonRefusal:
		return fault.New(fault.EmptyResponse, "Gemini's answer was empty, or was blocked by its safety filter",
			"ask again in other words or with another model; if max_output_tokens is set, raise it")
	}
	return errCrashed("it ended the turn as " + cmp.Or(string(stopReason), "nothing"))
}

func checkVersion(version string) error {
	if !releasedBefore(version, oldestVersion) {
		return nil
	}
	return fault.New(fault.CLITooOld,
		fmt.Sprintf("the Gemini CLI is too old: it is version %s, and %s or newer is needed", version, oldestVersion),
		reinstallHint)
}

// withOutput adds the last of what the CLI has printed to the description of a failure.
func (p *process) withOutput(how string) string {
	p.stderrTail.mu.Lock()
	defer p.stderrTail.mu.Unlock()
	return strings.TrimSpace(how + "\n" + string(p.stderrTail.data))
}

// exitFault explains an exit that we did not ask for.
func (p *process) exitFault(err error) error {
	how := "it exited"
	if err != nil {
		how += " (" + err.Error() + ")"
	}
	switch how = p.withOutput(how); {
	case unsupportedAccount(how):
		return errUnsupportedAccount
	case p.ready.Load() || text.Mentions(how, "(signal:", "enospc"):
		return errCrashed(how)
	}
	return errNotStarted(how)
}

// errNotStarted explains a CLI that did not complete the handshake.
// It reports cli_too_old only when the CLI rejects one of our flags.
func errNotStarted(how string) error {
	if text.Mentions(how, "unknown argument", "unknown option", "unrecognized option") {
		return errNoACP(how)
	}
	return fault.New(fault.CLIFailed, "the Gemini CLI did not start: "+how,
		"see whether `gemini --version` works outside the project; "+
			"if `gemini` is a shim or a wrapper, set GEMINI_CLI_COMMAND to the CLI's own path")
}

func unsupportedAccount(message string) bool {
	return text.Mentions(message, "unsupported_client", "ineligibletier", "client is no longer supported")
}

var errUnsupportedAccount = fault.New(fault.UnsupportedAccount,
	"the Gemini CLI no longer serves personal Google sign-ins; it needs an API key",
	gemini.GetKeyHint+"; "+gemini.SelectKeyHint+"; signing in again does not help")

// classify turns an error of the CLI itself into a fault. An error of the API, whose
// code is an HTTP status, is returned unchanged for explain to handle.
func classify(err error) error {
	failure, ok := errors.AsType[*acp.RequestError](err)
	switch {
	case !ok:
		return err
	case failure.Code == acp.NewInternalError(nil).Code:
		return errCrashed(failure.Error())
	case unsupportedAccount(failure.Message):
		return errUnsupportedAccount
	case failure.Code == acp.NewAuthRequired(nil).Code:
		return errSignIn(failure.Message)
	case failure.Code < 0:
		return errNoACP(failure.Error())
	}
	return err
}

// explain says what is worth doing about an error that the CLI reported.
func explain(err error, route gemini.Route) transport.Failure {
	failure, fromAPI := errors.AsType[*acp.RequestError](err)
	switch {
	case isCrash(err):
		return transport.Failure{Err: fault.From(err), Tries: 2}
	case !fromAPI:
		return transport.Failure{Err: fault.From(err)}
	case text.Mentions(failure.Message,
		"fetch failed", "terminated", "econn", "enotfound", "etimedout", "socket hang up", "incomplete json"):
		return transport.Unreached(errors.New(failure.Message))
	}
	return route.Explain(failure.Code, failure.Message, "")
}
