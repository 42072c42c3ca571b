package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

func newDetectCommand(a *app) *cobra.Command {
	var (
		asJSON     bool
		transcript string
	)
	cmd := &cobra.Command{
		Use:   "detect",
		Short: "Show whether a reply, or each turn of a transcript, would bring an automatic second opinion",
		Long: "Score the reply on stdin as the Stop hook would, and show each match. With --transcript, replay one\n" +
			"of Claude Code's transcripts through the hooks' rules, with no budget applied. Nothing is sent anywhere.",
		Example: `  echo "I think the pool might be the cause." | gemini-consult detect
  gemini-consult detect --transcript ~/.claude/projects/PROJECT/SESSION.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if isTerminal(a.stdin) && transcript == "" || len(args) > 0 {
				return usageError(cmd, "detect takes no arguments: pipe the reply to stdin")
			}
			return runDetect(cmd.Context(), a, transcript, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.Flags().StringVar(&transcript, "transcript", "", "replay this `file` instead of reading a reply")
	return cmd
}

func runDetect(ctx context.Context, a *app, transcript string, asJSON bool) error {
	settings, err := a.loadSettings()
	if err != nil {
		return err
	}
	a.notes(settings.Remarks...)
	detector, err := newDetector(settings)
	if err != nil {
		return err
	}
	if transcript != "" {
		return replayTranscript(a, transcript, settings.AutoMoments.Value, detector, asJSON)
	}
	reply, err := a.readPiped(ctx, consult.MaxText)
	if err != nil {
		return err
	}
	result := detector.Detect(reply)
	if asJSON {
		return a.printJSON(result)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "consult: %s (score %.2f, threshold %.2f)\n", yesNo(result.Consult), result.Score,
		result.Threshold)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, m := range result.Matches {
		fmt.Fprintf(table, "  line %d\t%.2f\t%s\t%s\t%q\n", m.Line, m.Weight, m.Kind, m.Cue, m.Text)
	}
	_ = table.Flush() // into memory
	if len(result.Matches) > 0 && len(result.Discounts) > 0 {
		fmt.Fprintf(&text, "discounted: %s\n", strings.Join(result.Discounts, ", "))
	}
	return a.printText(text.String())
}

func replayTranscript(a *app, path string, moments []string, detector *uncertainty.Detector, asJSON bool) error {
	const hint = "name one of the .jsonl files under ~/.claude/projects"
	file, err := os.Open(path)
	if err != nil {
		return fault.Invalid(hint, "%v", err)
	}
	defer file.Close()
	turns, err := autoconsult.Replay(file, moments, detector)
	if err != nil {
		return fault.Invalid(hint, "cannot read %s as a transcript: %v", path, err)
	}
	if asJSON {
		return a.printJSON(struct {
			Turns []autoconsult.Decision `json:"turns"`
		}{turns})
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LINE\tCOMPLAINT\tMOMENTS")
	for _, turn := range turns {
		fmt.Fprintf(table, "%d\t%s\t%s\n", turn.Line, yesNo(turn.Complaint),
			cmp.Or(strings.Join(turn.Moments, ", "), "-"))
	}
	_ = table.Flush() // into memory
	return a.printText(text.String())
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func newDetector(s config.Settings) (*uncertainty.Detector, error) {
	opts := uncertainty.Options{
		Sensitivity: uncertainty.Sensitivity(s.Sensitivity.Value),
		Exclude:     s.ExcludePatterns.Value,
		Complaints:  s.ExtraPatterns.Complaints.Value,
		Extra: map[uncertainty.Kind][]string{
			uncertainty.Uncertainty:       s.ExtraPatterns.UncertaintyPatterns.Value,
			uncertainty.ComplexDecision:   s.ExtraPatterns.ComplexDecisions.Value,
			uncertainty.CriticalOperation: s.ExtraPatterns.CriticalOperations.Value,
		},
	}
	for kind, on := range map[uncertainty.Kind]bool{
		uncertainty.Uncertainty:       s.UncertaintyThresholds.UncertaintyPatterns.Value,
		uncertainty.ComplexDecision:   s.UncertaintyThresholds.ComplexDecisions.Value,
		uncertainty.CriticalOperation: s.UncertaintyThresholds.CriticalOperations.Value,
	} {
		if !on {
			opts.Off = append(opts.Off, kind)
		}
	}
	return uncertainty.New(opts)
}
