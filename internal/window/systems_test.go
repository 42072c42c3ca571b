package window

import (
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func TestDenialsMatchEveryFormOfAWindowsPath(t *testing.T) {
	for file, want := range map[string]string{
		`C:\`:                             "/c",
		`C:\Users\Me\a.txt`:               "/c/users/me/a.txt",
		`c:/Users/Me/a.txt`:               "/c/users/me/a.txt",
		`\\?\C:\Users\Me\a.txt`:           "/c/users/me/a.txt",
		`\\.\C:\Users\Me\a.txt`:           "/c/users/me/a.txt",
		`\??\C:\Users\Me\a.txt`:           "/c/users/me/a.txt",
		`\\Host\Share\a.txt`:              "/host/share/a.txt",
		`\\?\UNC\Host\Share\a.txt`:        "/host/share/a.txt",
		`\\wsl.localhost\Ubuntu\home\app`: "/wsl.localhost/ubuntu/home/app",
		`/`:                               "/",
	} {
		equal(t, windowsPatternPath(file), want)
	}
}

func TestWithoutGitTheHintIsNotToRemoveTheRules(t *testing.T) {
	v := newReader(files{"a.txt": "hello\n", ignoreFile: "b.txt\n"}.folder(t))
	t.Setenv("PATH", "")
	_, err := v.Attach(t.Context(), []string{"a.txt"}, "")
	if !fault.Is(err, fault.BadSettings) {
		t.Fatalf("got %v, want a refusal", err)
	}
	contains(t, fault.From(err).Hint, "install git")
}
