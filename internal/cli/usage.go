package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
)

func newUsageCommand(a *app) *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "usage",
		Short: "Show the calls and tokens of all projects, today and this month",
		Args:  cobra.NoArgs,
		RunE:  a.withStore(a.runUsage),
	})
}

// A period is the usage of some days.
type period struct {
	Total    llm.Usage             `json:"total"`
	ByModel  map[string]*llm.Usage `json:"by_model"`
	BySource map[string]*llm.Usage `json:"by_source"`
}

// periodSince sums the usage from a day on.
func periodSince(day string, all []history.Usage) period {
	p := period{ByModel: map[string]*llm.Usage{}, BySource: map[string]*llm.Usage{}}
	add := func(sums map[string]*llm.Usage, name string, usage llm.Usage) {
		sums[name] = cmp.Or(sums[name], &llm.Usage{})
		sums[name].Add(usage)
	}
	for _, u := range all {
		if u.Day >= day {
			p.Total.Add(u.Usage)
			add(p.ByModel, u.Model, u.Usage)
			add(p.BySource, u.Source, u.Usage)
		}
	}
	return p
}

// table lays out a period, with the same columns for every period.
// It fits 80 columns unless a name is longer than any of Gemini's.
func (p period) table(title string) string {
	const format = "%-37s %6v %11v %11v %11v\n"
	row := func(name string, u *llm.Usage) string {
		return fmt.Sprintf(format, name, u.APICalls, u.InputTokens, u.OutputTokens, u.ThoughtTokens)
	}
	table := fmt.Sprintf(format, title, "CALLS", "TOKENS IN", "OUT", "THINKING") + row("total", &p.Total)
	group := func(heading string, sums map[string]*llm.Usage) {
		for name, sum := range inOrder(sums) {
			table, heading = table+heading+row("  "+name, sum), ""
		}
	}
	group("by model\n", p.ByModel)
	group("by source\n", p.BySource)
	return table
}

// A dailyLimit is a limit that the API has named in a refusal. Its day follows the provider's time zone.
type dailyLimit struct {
	llm.Quota
	Left int `json:"left_today"`
}

func (a *app) runUsage(cmd *cobra.Command, b *backend, _ []string) error {
	ctx, now := cmd.Context(), time.Now()
	month, err := b.Store().Usage(ctx, now.AddDate(0, 0, 1-now.Day()))
	if err != nil {
		return err
	}
	report := struct {
		Today  period       `json:"today"`
		Month  period       `json:"month"`
		Limits []dailyLimit `json:"daily_limits"`
	}{periodSince(now.Format(time.DateOnly), month), periodSince("", month), nil}
	output := report.Today.table("TODAY") + "\n" + report.Month.table("THIS MONTH")
	for _, engine := range inOrder(b.Engines) {
		info, _ := engine.Info(ctx) // An engine that is not set up knows no limit.
		for _, quota := range info.Quotas {
			if left := max(quota.PerDay-quota.CallsToday, 0); quota.PerDay > 0 {
				report.Limits = append(report.Limits, dailyLimit{quota, left})
				output += fmt.Sprintf("\n%s: %d of %d calls left today\n", quota.Model, left, quota.PerDay)
			}
		}
	}
	return a.printResult(report, output)
}
