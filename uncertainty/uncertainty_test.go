package uncertainty_test

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/uncertainty"
)

const hedged = "I think OAuth might work, but I'm not certain about the security implications..."

func detector(tb testing.TB, opts uncertainty.Options) *uncertainty.Detector {
	tb.Helper()
	d, err := uncertainty.New(opts)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

func TestDecision(t *testing.T) {
	d := detector(t, uncertainty.Options{})
	for name, tc := range map[string]struct {
		reply string
		want  bool
	}{
		"several hedges":        {hedged, true},
		"admitted doubt":        {"I'm not sure this lock is enough.", true},
		"curly apostrophe":      {"I’m not sure this lock is enough.", true},
		"emphasis":              {"I am **not** sure this lock is enough.", true},
		"underscore emphasis":   {"The crash is _probably_ caused by the cache.", true},
		"wrapped line":          {"I am not\r\nsure this lock is enough.", true},
		"byte order mark":       {"\ufeffI'm not sure this lock is enough.", true},
		"hedged diagnosis":      {"The timeout is probably caused by the pool.", true},
		"open choice":           {"There are two approaches: a queue or a lock. Which approach fits?", true},
		"several kinds":         {"There are multiple approaches, each with trade-offs.", true},
		"command in code":       {"This cannot be undone:\n\n```sql\nDROP TABLE users;\n```", true},
		"migration":             {"Next I will run the database migration on production, with some downtime.", true},
		"irreversible step":     {"Removing the bucket is irreversible. Shall I?", true},
		"offer to go on":        {"There are two options, with trade-offs. Want me to start on the first?", false},
		"unknown word":          {`I'm not sure what "frob" means.`, false},
		"empty":                 {"", false},
		"confident":             {"The function returns nil when the list is empty.", false},
		"one hedge":             {"You probably want the second file.", false},
		"topic nouns":           {"The security page covers authentication in production.", false},
		"finished work":         {"Done. The bug was probably caused by the cache; all tests pass.", false},
		"settled choice":        {"There are two options, with trade-offs. I recommend the queue.", false},
		"asks for clarity":      {"I'm not sure what you mean.", false},
		"fenced code":           {"```go\n// I'm not sure, this is probably the cause\n```", false},
		"code in a list":        {"1. Edit:\n   ~~~\n   I'm not sure\n   ~~~", false},
		"inline code":           {"It prints `I'm not sure` and exits.", false},
		"double backticks":      {"It prints ``a ` I'm not sure`` and exits.", false},
		"stray backtick":        {"A ` opens code.\n\nI'm not sure that `this` is right.", true},
		"block quote":           {"> I'm not sure this works\n\nIt does.", false},
		"quotation":             {`The phrase "I'm not sure" is matched, as is “I suspect”.`, false},
		"across two paragraphs": {"You will probably\n\nThe problem is solved.", false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := d.Detect(tc.reply); got.Consult != tc.want {
				t.Errorf("want consult=%v, got %+v", tc.want, got)
			}
		})
	}
}

func TestEachKeywordHasItsKindAndSwitch(t *testing.T) {
	for kind, keywords := range map[uncertainty.Kind][]string{
		uncertainty.Uncertainty: {
			"I'm not sure", "I think", "possibly", "probably", "might be", "could be", "perhaps", "unclear",
		},
		uncertainty.ComplexDecision: {
			"multiple approaches", "several options", "trade-offs", "tradeoff", "alternatives", "pros and cons",
		},
		uncertainty.CriticalOperation: {"production", "database migration", "security", "authentication", "API key"},
	} {
		on := detector(t, uncertainty.Options{Sensitivity: uncertainty.Any})
		off := detector(t, uncertainty.Options{Sensitivity: uncertainty.Any, Off: []uncertainty.Kind{kind}})
		for _, keyword := range keywords {
			reply := "First line.\n\nÉtat: " + keyword + "."
			got := on.Detect(reply)
			if !got.Consult || len(got.Matches) != 1 || got.Matches[0].Kind != kind || got.Matches[0].Text != keyword ||
				got.Matches[0].Line != 3 {
				t.Errorf("%q: got %+v", keyword, got)
			}
			if got := off.Detect(reply); got.Consult {
				t.Errorf("%q fired with %s off: %+v", keyword, kind, got)
			}
		}
	}
}

func TestWhatIsNoMatchAtAll(t *testing.T) {
	d := detector(t, uncertainty.Options{Sensitivity: uncertainty.Any})
	for _, reply := range []string{
		"See docs/security and production.yaml.", "Set is_production.", "A reproduction.", "I thinkers",
		"There are no trade-offs.",
	} {
		if got := d.Detect(reply); got.Consult {
			t.Errorf("%q: got %+v", reply, got)
		}
	}
}

func TestSensitivityOrdersTheThresholds(t *testing.T) {
	replies := []string{hedged, "I suspect the cache.", "There are several options.", "It is in production."}
	for i, level := range []uncertainty.Sensitivity{
		uncertainty.Low, uncertainty.Normal, uncertainty.High, uncertainty.Any,
	} {
		for j, reply := range replies {
			if got := detector(t, uncertainty.Options{Sensitivity: level}).Detect(reply); got.Consult != (j <= i) {
				t.Errorf("%s, %q: got %+v", level, reply, got)
			}
		}
	}
}

func TestRepeatingOneWeakCueNeverFires(t *testing.T) {
	if got := detector(t, uncertainty.Options{}).Detect(strings.Repeat("Maybe. ", 200)); got.Consult {
		t.Errorf("score %v", got.Score)
	}
}

func TestUserPatterns(t *testing.T) {
	d := detector(t, uncertainty.Options{
		Extra: map[uncertainty.Kind][]string{
			uncertainty.Uncertainty:       {`nicht sicher`, `z*`},
			uncertainty.CriticalOperation: {`helm upgrade`},
		},
		Exclude: []string{`not sure about the name`},
	})
	for reply, want := range map[string]bool{
		"Done. Ich bin Nicht Sicher.":   true,
		"Run `helm upgrade app`.":       true,
		"It prints `nicht sicher`.":     false,
		"I'm not sure about the name.":  false,
		"I'm not sure about the mutex.": true,
	} {
		if got := d.Detect(reply); got.Consult != want {
			t.Errorf("%q: got %+v", reply, got)
		}
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, opts := range map[string]uncertainty.Options{
		`"eager"`:           {Sensitivity: "eager"},
		"complex_decisions": {Extra: map[uncertainty.Kind][]string{uncertainty.ComplexDecision: {"("}}},
		"exclusion":         {Exclude: []string{"["}},
	} {
		if _, err := uncertainty.New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error naming %s, got %v", want, err)
		}
	}
}

func FuzzDetect(f *testing.F) {
	for _, seed := range []string{
		hedged, "> a\n\n- `b` \"maybe\n\tperhaps\n<p>\nlikely", "```\ngit push -f", "İ’m “maybe\xff",
	} {
		f.Add(seed)
	}
	d := detector(f, uncertainty.Options{
		Extra: map[uncertainty.Kind][]string{uncertainty.CriticalOperation: {`x*`}}, Exclude: []string{`y+`},
	})
	f.Fuzz(func(t *testing.T, reply string) {
		for _, m := range d.Detect(reply).Matches {
			if m.Text == "" || m.Text != reply[m.Start:m.End] || m.Line != 1+strings.Count(reply[:m.Start], "\n") {
				t.Errorf("misplaced: %+v", m)
			}
		}
	})
}

func BenchmarkDetect(b *testing.B) {
	const section = "## The cache\n\nI read the handler, and the entry is **probably** evicted " +
		"before `Load` returns. " +
		"If the worker restarts, it has to rebuild the index from the two files on disk, which takes a while.\n\n" +
		"- The first request fills the table and later ones reuse it.\n" +
		"- A failed write leaves the old value in place.\n\n" +
		"```go\nif err := cache.Load(ctx, key); err != nil {\n\treturn err\n}\n```\n\n"
	d := detector(b, uncertainty.Options{})
	for _, bc := range []struct {
		name, unit string
		size       int
	}{
		{"4KB", section, 4 << 10}, {"64KB", section, 64 << 10}, {"1MB", section, 1 << 20},
		{"1MB-cues", "if likely ", 1 << 20}, {"1MB-quotes", ">", 1 << 20}, {"1MB-lists", "- ", 1 << 20},
		{"1MB-ticks", "\\``\n", 1 << 20}, {"1MB-lines", "a\n", 1 << 20},
	} {
		reply := strings.Repeat(bc.unit, bc.size/len(bc.unit)) + "x"
		b.Run(bc.name, func(b *testing.B) {
			b.SetBytes(int64(len(reply)))
			for b.Loop() {
				d.Detect(reply)
			}
		})
	}
}
