package cli

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/status"
)

var onOff = map[bool]string{true: "on", false: "off"}

func newStatusCommand(a *app) *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "status",
		Short: "Show the set-up, models, threads and statistics",
		Long: "Show the set-up, models, threads and statistics, and try the key on the list of models. " +
			"It uses no quota, and works offline. The exit code is 1 if a question would fail. " +
			"--json adds every setting.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b := a.open(openOptions{})
			report := b.Report(cmd.Context())
			description := statusText(report, b.settings.Files, terminalWidth(os.Stdout))
			err := a.printResult(report, description, report.Notes...)
			if err == nil && report.Error != nil {
				return exitError(exitFailed)
			}
			return err
		},
	})
}

func statusText(s status.Status, settingsFiles []string, width int) string {
	var text strings.Builder
	line := func(label, format string, args ...any) {
		text.WriteString(hanging(fmt.Sprintf("%-14s ", label), strings.TrimSpace(fmt.Sprintf(format, args...)), width))
	}
	line("Status", "%s", s.Status)
	if s.Error != nil {
		line("Problem", "%s", s.Error.Message)
		line("Fix", "%s", s.Error.Hint)
	}
	line("Version", "%s", s.Version)
	line("Project", "%s (exploring is %s)", s.Project, onOff[s.Explore])
	line("Settings", "%s", settingsText(settingsFiles))
	line("Engine", "%s", s.Engine)
	if s.Engine == "cli" {
		line("Gemini CLI", "%s %s", s.CLI.Version, cmp.Or(s.CLI.Path, "not found"))
	}
	line("Credential", "%s", strings.TrimSuffix(credentialText(s.Credential)+"; "+s.KeyCheck, "; "))
	for _, provider := range s.Providers {
		if provider.Error != nil {
			line("Provider", "%s: %s; %s", provider.Name, provider.Error.Message, provider.Error.Hint)
		} else {
			line("Provider", "%s (credential: %s)", provider.Name, credentialText(provider.Credential))
		}
	}
	line("Container", "%s", cmp.Or(s.Container, "none"))
	line("Model", "%s", s.Model)
	line("Aliases", "%s", listText(aliasFormat, s.Aliases))
	line("Models", "%s", cmp.Or(strings.Join(s.Models, ", "), "unknown"))
	for model, until := range inOrder(s.QuotaPauses) {
		line("Quota pause", "%s until %s", model, until.Local().Format(time.DateTime))
	}
	for _, quota := range s.Quotas {
		line("Calls today", "%s: %s", quota.Model, quotaText(quota))
	}
	line("Modes", "%s", strings.Join(s.Modes, ", "))
	stats := s.Statistics
	line("Automatic", "%s; fired %d, disagreed %d",
		onOff[s.AutoConsult], stats.AutoFired, stats.AutoDisagreed)
	for moment, m := range inOrder(stats.Moments) {
		line("  "+moment, "fired %d, disagreed %d, skipped: %s", m.Fired, m.Disagreed, listText(countFormat, m.Skipped))
	}
	if !s.AutoConsultWired {
		line("", "no hook is installed in Claude Code: run `%s`", s.AutoConsultSetup)
	}
	line("Consultations", "%d, of which %d completed, in %.1f s on average; %d were cancelled",
		stats.Total, stats.Completed, stats.AverageTime, stats.Cancelled)
	line("Errors", "%s", listText(countFormat, stats.Errors))
	line("Tokens", "%d in (%d cached), %d out", stats.InputTokens, stats.CachedTokens, stats.OutputTokens)
	for _, thread := range s.Threads {
		line("Thread", "%s: %d, the last at %s", thread.Name, thread.Entries, thread.Last.Local().Format(time.DateTime))
	}
	return text.String()
}

// settingsText names the files that were read, and first the user's own, even if it does not exist.
func settingsText(read []string) string {
	if own, err := config.UserFile(); err == nil && !slices.Contains(read, own) {
		read = append([]string{own + " (not there yet)"}, read...)
	}
	return strings.Join(read, ", ")
}

// These are the formats of listText, which are given a key and its value.
const aliasFormat, countFormat = "%s is %s", "%[2]d %[1]s"

func listText[V any](format string, items map[string]V) string {
	var texts []string
	for key, value := range inOrder(items) {
		texts = append(texts, fmt.Sprintf(format, key, value))
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}

// inOrder ranges over a map in the order of its keys.
func inOrder[V any](items map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(items)) {
			if !yield(key, items[key]) {
				return
			}
		}
	}
}

func credentialText(c llm.Credential) string {
	return strings.TrimSuffix(c.Kind+", from "+c.Source, ", from ")
}

func quotaText(q llm.Quota) string {
	calls := fmt.Sprintf("%d, with no daily limit known", q.CallsToday)
	if q.PerDay > 0 {
		calls = fmt.Sprintf("%d of %d", q.CallsToday, q.PerDay)
	}
	if q.PerMinute > 0 {
		calls += fmt.Sprintf("; paced to %d a minute", q.PerMinute)
	}
	return calls
}
