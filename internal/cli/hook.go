package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/claudecode"
	"github.com/geminiconsult/gemini-consult/internal/mcpserver"
)

// maxEvent allows for the escapes of a reply of the largest size.
const maxEvent = 4 * consult.MaxText

func newHookCommand(a *app) *cobra.Command {
	// Exit code 2 would keep Claude from stopping, so even wrong usage is an answer.
	answer := func(out autoconsult.Output, err error) error {
		if err != nil {
			out = autoconsult.Failure(fault.From(err))
		}
		return json.NewEncoder(a.stdout).Encode(out)
	}
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Answer a hook event of Claude Code",
		Long: "Read one of Claude Code's hook events on stdin, consult Gemini if it calls for that, and print the hook's answer.\n" +
			"It exits with 0 whatever happens, so that Claude can always go on. `gemini-consult install` sets up quicker hooks.",
		Example: `  echo '{"last_assistant_message":"I am not sure that this lock is enough."}' | gemini-consult hook --demo`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return answer(autoconsult.Output{}, usageError(cmd, "hook takes no arguments"))
			}
			return answer(runHook(cmd.Context(), a))
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return answer(autoconsult.Output{}, usageError(cmd, "%v", err))
	})
	return cmd
}

func runHook(ctx context.Context, a *app) (out autoconsult.Output, _ error) {
	input, err := a.readPiped(ctx, maxEvent)
	if err != nil {
		return out, err
	}
	event := autoconsult.Event{Name: autoconsult.StopEvent}
	err = json.Unmarshal([]byte(input), &event)
	// Another tool's input may have any shape.
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); err != nil && (!ok || !strings.HasPrefix(wrong.Field, "tool_input")) {
		return out, fault.Invalid("see `gemini-consult hook --help`", "stdin is not a hook's JSON: %v", err)
	}
	if !claudecode.Listens(event.Name, event.Tool) {
		return out, nil
	}
	b, err := a.open(openOptions{quiet: true})
	if err != nil {
		return out, err
	}
	defer b.Close()
	hook, stop := a.hook(b, false)
	defer stop()
	return hook(ctx, event), nil
}

// hook returns the handler of Claude Code's events, and a function that ends its work.
func (a *app) hook(b *backend, resident bool) (_ mcpserver.Hook, stop func()) {
	detector, err := newDetector(b.settings)
	if err != nil {
		return func(_ context.Context, event autoconsult.Event) (out autoconsult.Output) {
			if event.Name == autoconsult.StopEvent { // once in a turn is enough
				out = autoconsult.Failure(fault.From(err))
			}
			return out
		}, func() {}
	}
	// It is sdk-cli under `claude -p`, and sdk-ts or sdk-py under the Agent SDK.
	entrypoint := os.Getenv("CLAUDE_CODE_ENTRYPOINT")
	runner := autoconsult.New(autoconsult.Options{
		Service: b.Service, Detector: detector, Workspace: b.workspace, Settings: b.settings,
		Resident: resident, Demo: b.standin != nil,
		Headless: strings.HasPrefix(entrypoint, "sdk-") || entrypoint == "claude-code-github-action",
	})
	return runner.Handle, runner.Close
}
