package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

var yesNo = map[bool]string{true: "yes", false: "no"}

func newDetectCommand(a *app) *cobra.Command {
	var transcript string
	cmd := &cobra.Command{
		Use:   "detect",
		Short: "Show whether a reply, or each turn of a transcript, would bring an automatic second opinion",
		Long: "Score the reply on stdin as the Stop hook would, and show each match. With --transcript, replay one " +
			"of Claude Code's transcripts through the hooks' rules, with no budget applied. Nothing is sent anywhere.",
		Example: `  echo "I think the pool might be the cause." | gemini-consult detect
  gemini-consult detect --transcript ~/.claude/projects/PROJECT/SESSION.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if isTerminal(os.Stdin) && transcript == "" || len(args) > 0 {
				return usageError(cmd, "detect takes no arguments: pipe the reply to stdin")
			}
			return a.runDetect(cmd.Context(), transcript)
		},
	}
	cmd.Flags().StringVar(&transcript, "transcript", "", "replay this `file` instead of reading a reply")
	return a.withJSON(cmd)
}

func (a *app) runDetect(ctx context.Context, transcript string) error {
	b := a.open(openOptions{})
	if b.Workspace.Fault != nil {
		return b.Workspace.Fault
	}
	detector, err := newDetector(b.settings)
	if err != nil {
		return err
	}
	if transcript != "" {
		return a.replayTranscript(transcript, b.settings.AutoMoments.Value, detector)
	}
	reply, err := readStdin(ctx, consult.MaxText, true)
	if err != nil {
		return err
	}
	result := detector.Detect(reply)
	var rows []string
	for _, m := range result.Matches {
		rows = append(rows, fmt.Sprintf("  line %d\t%.2f\t%s\t%s\t%q", m.Line, m.Weight, m.Kind, m.Cue, m.Text))
	}
	if len(rows) > 0 && len(result.Discounts) > 0 {
		rows = append(rows, "discounted: "+strings.Join(result.Discounts, ", "))
	}
	return a.printResult(result, fmt.Sprintf("consult: %s (score %.2f, threshold %.2f)\n%s",
		yesNo[result.Consult], result.Score, result.Threshold, table(rows)))
}

func (a *app) replayTranscript(path string, moments []string, detector *uncertainty.Detector) error {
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
	rows := []string{"LINE\tCOMPLAINT\tMOMENTS"}
	for _, turn := range turns {
		fired := cmp.Or(strings.Join(turn.Moments, ", "), "-")
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s", turn.Line, yesNo[turn.Complaint], fired))
	}
	return a.printResult(map[string][]autoconsult.Decision{"turns": turns}, table(rows))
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
