package main

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/geminiconsult/gemini-consult/uncertainty/internal/complaint"
)

type turn struct {
	Source    string `json:"source"`
	Session   string `json:"session"`
	Index     int    `json:"index"`
	Prompt    string `json:"prompt"`
	Failed    bool   `json:"prompt_failed"`
	Steps     []step `json:"steps"`
	WentWrong bool   `json:"went_wrong"`
}

type step struct {
	Tool   string `json:"tool"`
	Target string `json:"target"`
	Failed bool   `json:"failed"`
}

// A tally compares decisions with labels.
type tally struct{ rows, fired, wanted, right int }

func (t *tally) add(fired, wanted bool) {
	t.rows++
	if fired {
		t.fired++
	}
	if wanted {
		t.wanted++
	}
	if fired && wanted {
		t.right++
	}
}

func (t tally) String() string {
	share := func(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }
	return fmt.Sprintf("%d\t%.1f\t%d of %d\t%.2f\t%.2f",
		t.rows, 100*share(t.fired, t.rows), t.right, t.wanted, share(t.right, t.wanted), share(t.right, t.fired))
}

// report judges each repository by weights that were fitted without it.
func report(stdout io.Writer, prompts []prompt, turns []turn, heldAside string) error {
	fitted := map[string]complaint.Weights{}
	isComplaint := func(source, text string) bool {
		if fitted[source] == nil {
			others := slices.DeleteFunc(slices.Clone(prompts), func(p prompt) bool { return p.Source == source })
			fitted[source] = fit(others)
		}
		return fitted[source].IsComplaint(text)
	}
	tallies := map[string]tally{}
	count := func(what, source string, fired, wanted bool) {
		set := "tuning"
		if slices.Contains(strings.Split(heldAside, ","), source) {
			set = "held-aside"
		}
		for _, name := range []string{what + "\t" + set, what + "\tall"} {
			t := tallies[name]
			t.add(fired, wanted)
			tallies[name] = t
		}
	}
	for _, p := range prompts {
		count("complaints", p.Source, isComplaint(p.Source, p.Text), p.Failed)
	}
	for i, fired := range stuck(turns, func(t turn) bool { return isComplaint(t.Source, t.Prompt) }) {
		count("stuck", turns[i].Source, fired, turns[i].WentWrong)
	}
	for i, fired := range stuck(turns, func(t turn) bool { return t.Failed }) {
		count("stuck, by the labels", turns[i].Source, fired, turns[i].WentWrong)
	}

	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\trepositories\trows\tfires in 100\tfound\trecall\tprecision")
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		fmt.Fprintf(table, "%s\t%s\n", name, tallies[name])
	}
	return table.Flush()
}

// stuck reports for each turn whether code was edited and this prompt or one of
// the three before it was a complaint, or this prompt and one of those both were.
func stuck(turns []turn, isComplaint func(turn) bool) []bool {
	fires := make([]bool, len(turns))
	lastComplaint := map[string]int{} // by conversation
	for i, t := range turns {
		conversation := t.Source + " " + t.Session
		last, ok := lastComplaint[conversation]
		recent := ok && t.Index-last <= 3
		now := t.Index > 0 && isComplaint(t)
		if now {
			lastComplaint[conversation] = t.Index
		}
		fires[i] = now && recent || (now || recent) && slices.ContainsFunc(t.Steps, editsCode)
	}
	return fires
}

func editsCode(s step) bool {
	isEdit := slices.Contains([]string{"Edit", "MultiEdit", "Write", "NotebookEdit"}, s.Tool)
	isProse := slices.Contains([]string{".md", ".mdx", ".txt", ".rst"}, path.Ext(s.Target))
	return isEdit && !isProse && !s.Failed
}
