package redact

import (
	"os"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

func forms(t testing.TB, path string) (all []string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, "# ") {
			all = append(all, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "⏎", "\n"))
		}
	}
	return all
}

func TestSecretsInEveryForm(t *testing.T) {
	for _, form := range forms(t, "testdata/secrets.txt") {
		for _, value := range []string{randomText(1, 20), "Tr0ub4dor" + "-x9", "Winter" + "2031!", "blue-otter" + "-lamp-42"} {
			for _, lineEnd := range []string{"\n", "\r\n"} {
				text := strings.NewReplacer("§", value, "\n", lineEnd).Replace(form + "\n")
				if clean, _ := check(t, New(), text); containsAny(clean, value[:5], value[len(value)-5:]) {
					t.Errorf("sent %q", clean)
					break
				}
			}
		}
	}
}

func TestLabelsAndRoutesAreKept(t *testing.T) {
	for _, text := range forms(t, "testdata/ordinary.txt") {
		if clean, _ := check(t, New(), text); clean != text {
			t.Errorf("%q became %q", text, clean)
		}
	}
}

func TestPasswordsOfPlainWords(t *testing.T) {
	for _, form := range []string{
		"password: correct horse battery staple", "  db_password = correct horse battery staple\r", "admin_password: Staple", `api_password = "Staple"`,
	} {
		if clean, _ := check(t, New(), form+"\n"); text.Mentions(clean, "horse", "staple") {
			t.Errorf("sent %q", clean)
		}
	}
}
