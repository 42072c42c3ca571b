package redact

import (
	"flag"
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func fragments() []string {
	return []string{
		"\n", "\r\n", "\r", " ", "\t", `"`, "'", `\`, "=", ": ", "+", "-", "@", "://", "\xff", "é", "x1",
		"key", "token",
		"password", "PASSWORD=", ";pwd=", "Authorization: Bearer ", "curl -u ", "[REDACTED:", "[REDACTED:jwt]", "]",
		"kind: Secret\n", "data:\n", "  a: ", `"kind":"Secret","data":{"a":"`, "${", "}", "<", ">", "(", ")", ",",
		"SECRET_KEY", "name: ", "value: ",
		"\x1b[0m", "MIIEow" + "IBAAK", begin, end, "12\t", "@@ -1 +1 @@", "func main() {", randomText(1, 12),
		randomText(2, 64),
	}
}

func TestSecretNeverSurvives(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	noise := rapid.SliceOfN(rapid.SampledFrom(fragments()), 0, 40)
	rapid.Check(t, func(t *rapid.T) {
		value := randomText(rapid.Uint64Min(100).Draw(t, "seed"), 36)
		form := rapid.SampledFrom([]string{
			"ghp_§", "AIza§", "sk-ant-" + "api03-§", "PASSWORD=§", `password: "§"`, "amqp://u:§@h",
			"Authorization: Basic §", begin + "\n§§\n", "§§\n" + end, "literal-§",
		}).Draw(t, "form")
		text := strings.Join(noise.Draw(t, "before"), "") + "\n" + strings.ReplaceAll(form, "§", value) +
			"\n" + strings.Join(noise.Draw(t, "after"), "")
		clean, _ := check(t, New("literal-"+value), text)
		if strings.Contains(clean, value[:10]) || strings.Contains(clean, value[26:]) {
			t.Fatalf("survived in %q", clean)
		}
	})
}

func FuzzRedact(f *testing.F) {
	f.Add(strings.Join(fragments(), ""))
	f.Add(begin + "\n" + strings.Join(keyBody(), "\r\n+") + end)
	f.Add(`a://u:pw12@h PASSWORD=ab1c "password": "x\"yz1" key=` + randomText(1, 30))
	for _, form := range forms(f, "testdata/secrets.txt") {
		f.Add(form)
	}
	const literal = "literal-1"
	r := New(literal)
	f.Fuzz(func(t *testing.T, text string) {
		if clean, _ := check(t, r, text+literal+text); strings.Contains(clean, literal) {
			t.Fatalf("survived in %q", clean)
		}
	})
}

// standardLibrary returns the source, without tests, of packages that have much
// to say of keys, tokens and passwords.
func standardLibrary(t testing.TB) string {
	var all strings.Builder
	packages := []string{"net/http", "crypto/tls", "crypto/x509", "net/url", "net/smtp", "os/user", "go/parser"}
	for _, pkg := range packages {
		paths, _ := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", pkg, "*.go"))
		for _, path := range paths {
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if !strings.HasSuffix(path, "_test.go") {
				all.Write(source)
			}
		}
	}
	if all.Len() < 1<<20 {
		t.Fatal("GOROOT holds no source")
	}
	return all.String()
}

func TestUnderOneFalseRedactionPerMB(t *testing.T) {
	source := standardLibrary(t)
	_, found := New().Redact(source)
	found = slices.DeleteFunc(found, func(f Finding) bool { return f.Rule == "private-key" }) // a real one, for a test
	if len(found) > len(source)/1e6 {
		t.Errorf("in %d bytes: %v", len(source), found)
	}
}

// Texts that stop short are where a reader would run past the end.
func TestEveryCutOfEveryForm(t *testing.T) {
	for _, form := range forms(t, "testdata/secrets.txt") {
		form = strings.ReplaceAll(form, "§", "Tr0ub4"+"dor")
		for at := range len(form) {
			check(t, New(), form[:at])
			check(t, New(), form[at:])
		}
	}
}
