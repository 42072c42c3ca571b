package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/mcpserver"
)

// maxEvent leaves room for the escapes of a reply of the largest size.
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
		Short: "Answer a Stop event of Claude Code",
		Long: "Read Claude Code's Stop event on stdin, consult Gemini if the reply calls for it, and print the hook's answer.\n" +
			"It exits with 0 whatever happens, so that Claude can always stop. `gemini-consult install` sets up a quicker hook.",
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
	event := struct {
		autoconsult.Event
		Name string `json:"hook_event_name"`
	}{Name: "Stop"}
	if err := json.Unmarshal([]byte(input), &event); err != nil {
		return out, fault.Invalid("see `gemini-consult hook --help`", "stdin is not a hook's JSON: %v", err)
	}
	if event.Name != "Stop" {
		return out, nil
	}
	b, err := a.open(wiring{quiet: true})
	if err != nil {
		return out, err
	}
	defer b.Close()
	return b.stopHook()(ctx, event.Event), nil
}

func (b *bridge) stopHook() mcpserver.StopHook {
	detector, err := newDetector(b.settings)
	if err != nil {
		return func(context.Context, autoconsult.Event) autoconsult.Output {
			return autoconsult.Failure(fault.From(err))
		}
	}
	hook := &autoconsult.Hook{
		Service: b.Service, Detector: detector,
		Timeout: b.settings.AutoTimeout.Value, Cooldown: b.settings.AutoCooldown.Value, PerHour: b.settings.AutoPerHour.Value,
		Demo: b.standin != nil,
		Recheck: func() (bool, []string, error) {
			now, err := config.Load(config.Sources{ProjectRoot: b.root})
			return now.ProjectAutoOff || now.ProjectDisabled, now.Remarks, err
		},
	}
	return hook.OnStop
}
