package gemini

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// oldestVersion is the oldest CLI whose confinement has been tested.
const oldestVersion = "0.61.0"

// longestThrottle separates a throttle from a quota that is spent.
const longestThrottle = 5 * time.Minute

// An Error is a fault of the CLI or of the API behind it.
type Error struct {
	kind, message, hint string

	// Retries is how many more tries could help, time allowing.
	Retries int
	// Wait is how long the API asked us to stay away, if it said.
	Wait time.Duration
}

func (e *Error) Error() string { return e.message }

// Unwrap gives the fault that callers see.
func (e *Error) Unwrap() error { return fault.New(fault.Kind(e.kind), e.message, e.hint).After(e.Wait) }

func hasKind(err error, kinds ...string) bool {
	fault, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(kinds, fault.kind)
}

func isUnsafe(err error) bool { return hasKind(err, "unsafe_cli") }

func isCredentialFault(err error) bool { return hasKind(err, "bad_credential", "unsupported_account") }

func reinstallHint() string {
	return fmt.Sprintf("run `npm install -g %s@%s`, then `gemini-consult doctor`", cliPackage, PinnedVersion())
}

// setupError is a fault in the installation or the credential, which the user can mend.
func setupError(kind, message, hint string) error {
	return &Error{kind: kind, message: message, hint: hint}
}

func errClosed() error {
	return &Error{kind: "cancelled", message: "the bridge is shutting down", hint: "ask again once it is back"}
}

func errCrashed(how string) error {
	return &Error{kind: "cli_failed", message: "the Gemini CLI failed: " + how, Retries: 1,
		hint: "ask again, which starts a new one; if it keeps failing, run `gemini-consult doctor`"}
}

func errNoACP(how, output string) error {
	return &Error{kind: "cli_too_old", hint: reinstallHint(),
		message: strings.TrimSpace("the Gemini CLI is too old or does not speak ACP: " + how + "\n" + output)}
}

func errNetwork(how string) error {
	return &Error{kind: "network", message: "the connection to the Gemini API failed: " + how, Retries: 2,
		hint: "check the network, the proxy variables and GOOGLE_GEMINI_BASE_URL"}
}

func errUnsafe(what string) error {
	return &Error{kind: "unsafe_cli", message: "the Gemini CLI " + what + ", so it was stopped",
		hint: "look for a system-wide Gemini policy that forces tools on, or " + reinstallHint()}
}

func errSignIn(why string) error {
	return &Error{kind: "sign_in_required", message: "the Gemini CLI cannot sign in: " + why,
		hint: getKeyHint + "; or run `gemini` once to sign in again"}
}

func errNoAnswer(stopReason string) error {
	switch acp.StopReason(stopReason) {
	case acp.StopReasonMaxTokens:
		return &Error{kind: "too_large", message: "the request is larger than the model's context", hint: "send less context or fewer files"}
	case acp.StopReasonMaxTurnRequests:
		return &Error{kind: "empty_response", message: "Gemini kept calling tools and gave no answer", hint: "ask a narrower question, or attach the files that matter"}
	case acp.StopReasonEndTurn, acp.StopReasonRefusal:
		return &Error{kind: "empty_response", message: "Gemini's answer was empty, or was blocked by its safety filter",
			hint: "ask again in other words or with another model; if max_output_tokens is set, raise it"}
	}
	return errCrashed("it ended the turn as " + cmp.Or(stopReason, "nothing"))
}

func checkVersion(version string) error {
	if !releasedBefore(version, oldestVersion) {
		return nil
	}
	return &Error{kind: "cli_too_old", hint: reinstallHint(),
		message: fmt.Sprintf("the Gemini CLI is too old: it is version %s, and %s or newer is needed", version, oldestVersion)}
}

// exitFault explains an exit that we did not ask for.
func (p *process) exitFault(err error) error {
	how := "it exited"
	if err != nil {
		how += " (" + err.Error() + ")"
	}
	output := p.noise.String()
	switch {
	case unsupportedAccount(output):
		return errUnsupportedAccount()
	case p.isReady() || mentions(how, "signal:") || mentions(output, "enospc"):
		return errCrashed(strings.TrimSpace(how + "\n" + output))
	}
	return errNoACP(how, output)
}

// brokenConnection reports whether err is the SDK's word that the CLI has gone.
func brokenConnection(err error) bool {
	fault, ok := errors.AsType[*acp.RequestError](err)
	return ok && fault.Code == acp.NewInternalError(nil).Code &&
		mentions(fault.Error(), "peer disconnected", "broken pipe", "file already closed", "pipe is being closed", "pipe has been ended")
}

func unsupportedAccount(text string) bool {
	return mentions(text, "unsupported_client", "ineligibletier", "client is no longer supported")
}

func errUnsupportedAccount() error {
	return &Error{kind: "unsupported_account", message: "the Gemini CLI no longer serves personal Google sign-ins; it needs an API key",
		hint: getKeyHint + "; signing in again does not help"}
}

// classify turns an error of the CLI, whose code is mostly an HTTP status, into ours.
func classify(err error, credential Credential) error {
	fault, ok := errors.AsType[*acp.RequestError](err)
	if !ok {
		return err
	}
	text := fault.Message
	switch {
	case fault.Code == acp.NewInternalError(nil).Code:
		return errCrashed(fault.Error())
	case fault.Code == acp.NewAuthRequired(nil).Code && !unsupportedAccount(text):
		return errSignIn(text)
	case fault.Code < 0 && !unsupportedAccount(text):
		return errNoACP(fault.Error(), "")
	}
	return apiError(fault.Code, apiMessage(text), credential)
}

// apiMessage takes the sentence out of the API's JSON, however deeply it is wrapped.
func apiMessage(text string) string {
	for {
		var body struct{ Error struct{ Message string } }
		if json.Unmarshal([]byte(strings.Trim(text, "[] \n")), &body) != nil || body.Error.Message == "" {
			return text
		}
		text = body.Error.Message
	}
}

// apiError explains a status and message from the Gemini API.
func apiError(status int, text string, credential Credential) error {
	wait := askedWait(text)
	throttled := status == http.StatusTooManyRequests
	fault := func(kind, summary, hint string) *Error {
		return &Error{kind: kind, message: summary + ": " + text, hint: hint, Wait: wait}
	}
	const untilTimeIsUp = 100
	switch {
	case unsupportedAccount(text):
		return errUnsupportedAccount()
	case mentions(text, "spending cap", "spend cap"), throttled && (wait > longestThrottle || mentions(text, "daily quota", "perday", "per day", "limit: 0")):
		return fault("quota_exhausted", "the quota is spent", "use another model, set fallback_model, or raise the quota in Google AI Studio")
	case throttled, mentions(text, "quota will reset after"):
		e := fault("rate_limited", "Google is throttling requests", "ask again shortly, or raise rate_limit_delay")
		e.Retries = untilTimeIsUp
		return e
	case status == http.StatusUnauthorized, status == http.StatusForbidden, mentions(text, "api key not valid", "api key expired", "default credentials"):
		return fault("bad_credential", "Google refused the credential", fmt.Sprintf("check the credential from the %s, or %s", credential.Source, getKeyHint))
	case status == http.StatusNotFound, mentions(text, "is not found", "was not found", "model not found", "no longer available"):
		return fault("unknown_model", "the model is unknown", "use flash, pro, or a model that `gemini-consult status` lists")
	case mentions(text, "exceeds the maximum number of tokens", "payload size exceeds"):
		return fault("too_large", "the request is too large", "send less context or fewer files")
	case mentions(text, "fetch failed", "terminated", "econn", "enotfound", "etimedout", "socket", "certificate", "incomplete json"):
		return errNetwork(text)
	case status >= http.StatusInternalServerError, status == 499:
		e := fault("unavailable", "the Gemini API is unavailable", "ask again later, or with another model")
		e.Retries = untilTimeIsUp
		return e
	}
	return fault("rejected", fmt.Sprintf("the Gemini API rejected the request (%d)", status), "change what its message names, or try another model")
}

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// askedWait finds "retry in 7.5s", "retry after 7s" or "reset after 1h2m3s".
func askedWait(text string) time.Duration {
	match := regexp.MustCompile(`(?:retry|reset) (?:in|after) ((?:[\d.]+(?:h|ms|m|s))+)`).FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	wait, _ := time.ParseDuration(match[1]) // zero if it is no duration
	return wait
}
