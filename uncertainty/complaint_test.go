package uncertainty_test

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/uncertainty"
)

var quietLog = strings.Repeat("12:00:01 worker 7 took job 4411 from the queue\n", 25000)

func TestComplaints(t *testing.T) {
	d := detector(t, uncertainty.Options{})
	for _, prompt := range []string{
		"nope, same error",
		"it doesnt work",
		"THAT DIDN’T HELP",
		"still broken",
		"still the same",
		"The modal still won't close",
		"I'm still getting a 500 from the login route",
		"nothing happens when I press save",
		"the sidebar is gone and now nothing loads",
		"you broke the export",
		"You forgot the migration",
		"that's not what I asked for",
		"no, I meant the other table",
		"That's wrong, the limit is per user",
		"the app crashes on launch now",
		"CI is red again",
		"the avatar isn't showing up",
		"why did you delete my tests??",
		"Traceback (most recent call last):\r\n  File \"app.py\", line 3, in <module>\r\nKeyError: 'port'",
		"\x1b[31merror\x1b[0m: could not compile `limiter` due to 2 previous errors",
		"[Image #1] the labels still overlap",
		"sigue sin funcionar",
		"Não funcionou, mesmo erro",
		"ça ne marche toujours pas",
		"Das funktioniert immer noch nicht",
		"Всё ещё не работает",
		"还是不行，一样报错",
		"まだ直っていないです",
		"여전히 안 돼요",
	} {
		if !d.IsComplaint(prompt) {
			t.Errorf("missed %q", prompt)
		}
	}
}

func TestOtherPrompts(t *testing.T) {
	d := detector(t, uncertainty.Options{})
	for _, prompt := range []string{
		"", " \n", "\xff\xfe", "yes", "no", "no thanks", "No, leave it as it is", "commit and push",
		"works now, thanks",
		"no errors now, go on",
		"it no longer crashes",
		"great, it still works",
		"do we still need the old flag?",
		"is the server still running?",
		"Add error handling to the upload route",
		"write a failing test first",
		"fix the next bug on the list",
		"If the download fails, retry twice",
		"make sure the build doesn't fail on Windows",
		"show an error when the name is empty",
		"check for broken links in the docs",
		"my bad, I was on the wrong branch",
		"read docs/errors/not-working.md",
		"Implement the following plan:\n\n# Retry\n\nThe upload is broken and still fails with the same error.",
		"añade una prueba para el módulo de pagos",
		"请添加错误处理",
		"エラー処理を追加してください",
		"커밋하고 푸시해줘",
	} {
		if d.IsComplaint(prompt) {
			t.Errorf("took %q for a complaint", prompt)
		}
	}
}

func TestComplaintAtEitherEndOfAPaste(t *testing.T) {
	d := detector(t, uncertainty.Options{})
	for name, c := range map[string]struct {
		prompt string
		want   bool
	}{
		"before":             {"it still doesn't work:\n" + quietLog, true},
		"after":              {quietLog + "\nit still doesn't work\n", true},
		"after, on its line": {strings.ReplaceAll(quietLog, "\n", " ") + " it still doesn't work", true},
		"error at the end": {
			"$ make\n" + quietLog + "Error: listen failed with exit code 1\n    at main.js:4\n    at node:12\n", true,
		},
		"nowhere":              {quietLog + "sum these up", false},
		"at the end of a plan": {"Implement the following plan:\n" + quietLog + "The old test still fails", false},
	} {
		if got := d.IsComplaint(c.prompt); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestUsersComplaintPatterns(t *testing.T) {
	d := detector(t, uncertainty.Options{Complaints: []string{`werkt niet`, `(kapot)?`}})
	for prompt, want := range map[string]bool{
		"Het WERKT niet":            true,
		quietLog + "het werkt niet": true,
		"still broken":              true,
		"ga door":                   false,
	} {
		if got := d.IsComplaint(prompt); got != want {
			t.Errorf("%.40q: got %v", prompt, got)
		}
	}
	_, err := uncertainty.New(uncertainty.Options{Complaints: []string{`(`}})
	if err == nil || !strings.Contains(err.Error(), "complaint pattern") {
		t.Errorf("a broken pattern gave %v", err)
	}
}

func FuzzIsComplaint(f *testing.F) {
	f.Add("it's still not working: a/b/c '' \xff")
	f.Add(strings.Repeat("é", 601))
	d := detector(f, uncertainty.Options{})
	f.Fuzz(func(t *testing.T, prompt string) {
		if d.IsComplaint(prompt) != d.IsComplaint("\n "+prompt+"\r\n") {
			t.Errorf("space around %q changes the decision", prompt)
		}
	})
}

func BenchmarkIsComplaint(b *testing.B) {
	d := detector(b, uncertainty.Options{})
	for name, prompt := range map[string]string{
		"ordinary": "Looks good. Can you also move the date picker into its own component, and check that it is not " +
			"rendered twice when I change the month?",
		"1MB":      quietLog,
		"1MB-cues": strings.Repeat("i now why is not ", 1<<16),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				d.IsComplaint(prompt)
			}
		})
	}
}
