package access

import (
	"testing"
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
