package window

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	canary = "CANARY-hidden-text"
	token  = "ghp_" + "Zq81LmXw4Rt7Vb2Nc9Kd5Hs3Jf6Pg0YaUeIo"
	keyRow = "MIIEowIBAAKCAQEAx7Qw9ZkLm3Vb8Nc2Rt5Yh1Jd6Fg4Ps0AeUiOq7WzXv9BnMk2L"
	key    = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + keyRow + "\n" + keyRow + "\n" + keyRow +
		"\n-----END RSA " + "PRIVATE KEY-----\n"
	png = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
)

func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("CLAUDE_CONFIG_DIR", os.DevNull)
	os.Exit(m.Run())
}

type files = testbed.Files

func newReader(root string) *Reader { return Folder(root, redact.New()).NewReader(nil) }

// use returns what Gemini would get from a tool, be it a result or an error.
func use(v *Reader, c toolArgs) string {
	text, err := v.run(context.Background(), c, maxReadBytes)
	if err != nil {
		return "error: " + err.Error()
	}
	return text
}

func attach(t testing.TB, v *Reader, specs ...string) string {
	t.Helper()
	got, err := v.Attach(t.Context(), Files{Required: specs})
	testbed.Must(t, err)
	return got.Text
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%.2000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("unwanted %q in:\n%.2000s", part, text)
		}
	}
}

func wantFault(t *testing.T, err error, kind fault.Kind, parts ...string) {
	t.Helper()
	f, ok := errors.AsType[*source.Refusal](err)
	if !ok || f.Kind != kind || f.Hint == "" {
		t.Errorf("got %v, want a %s fault with a hint, naming %q", err, kind, parts)
		return
	}
	contains(t, err.Error(), parts...)
}
