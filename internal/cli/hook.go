package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
)

// maxEvent allows for the escapes of a reply of the largest size.
const maxEvent = 4 * consult.MaxText

func newHookCommand(a *app) *cobra.Command {
	var (
		client string
		wait   bool
	)
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Answer a hook event of Claude Code or Codex",
		Long: "Read a hook event on stdin, consult Gemini if it calls for that, and print the hook's answer. " +
			"It exits with 0 whatever happens, so that the agent can always go on.",
		Example: `  echo '{"last_assistant_message":"I am not sure that it is safe."}' |
    gemini-consult hook --demo`,
		RunE: func(cmd *cobra.Command, args []string) error {
			// A panic then ends in a signal, and not in exit code 2.
			debug.SetTraceback("crash")
			agent, known := agents[client]
			if len(args) > 0 || !known {
				return hookFailed(usageError(cmd, "hook takes no arguments, and --client is claude or codex"))
			}
			event, err := readEvent(cmd.Context())
			switch {
			case err != nil:
				return hookFailed(err)
			case wait:
				return waitToWake(cmd.Context(), event)
			}
			runner, err := a.open(openOptions{quiet: true}).newRunner(agent.Agent, false)
			if err != nil {
				return hookFailed(err)
			}
			defer runner.Close()
			return json.NewEncoder(os.Stdout).Encode(runner.Handle(cmd.Context(), event))
		},
	}
	cmd.Flags().StringVar(&client, "client", "claude", "the `agent` that sends the event: claude or codex")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the server's opinion, and exit with 42 if there is one")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return hookFailed(usageError(cmd, "%v", err)) })
	return cmd
}

func readEvent(ctx context.Context) (autoconsult.Event, error) {
	event := autoconsult.Event{Name: autoconsult.StopEvent, Recorded: true}
	input, err := readStdin(ctx, maxEvent, true)
	if err != nil {
		return event, err
	}
	err = json.Unmarshal([]byte(input), &event)
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	// A tool's input may have any shape.
	if err == nil || ok && strings.HasPrefix(wrong.Field, "tool_input") {
		return event, nil
	}
	return event, fault.Invalid("see `gemini-consult hook --help`", "stdin is not a hook's JSON: %v", err)
}

// hookFailed reports any error, even wrong usage, as the hook's answer. Exit code 2 would keep the agent from stopping.
func hookFailed(err error) error {
	return json.NewEncoder(os.Stdout).Encode(autoconsult.Failure(fault.From(err)))
}

func waitToWake(ctx context.Context, event autoconsult.Event) error {
	// For a script, the server's own hook waits for the opinion.
	if isHeadless() {
		return nil
	}
	message := autoconsult.Wait(ctx, event)
	if message == "" {
		return nil
	}
	fmt.Fprintln(os.Stderr, message)
	return exitError(autoconsult.WakeCode)
}

// isHeadless reports whether Claude Code runs for a script. Its entry point is sdk-cli under `claude -p`, and sdk-ts
// or sdk-py under the Agent SDK.
func isHeadless() bool {
	entrypoint := os.Getenv("CLAUDE_CODE_ENTRYPOINT")
	return strings.HasPrefix(entrypoint, "sdk-") || entrypoint == "claude-code-github-action"
}

// newRunner returns the handler of an agent's events. The caller closes it.
func (b *backend) newRunner(agent autoconsult.Agent, resident bool) (*autoconsult.Runner, error) {
	detector, err := newDetector(b.settings)
	if err != nil {
		return nil, err
	}
	return autoconsult.New(autoconsult.Options{
		Agent: agent, Service: b.Service, Detector: detector, Workspace: b.Workspace, Settings: b.settings,
		Resident: resident, Demo: b.Demo, Headless: isHeadless(),
	}), nil
}
