package gemini

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func TestListModels(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Goog-Api-Key") != "right" {
			http.Error(w, `{"error":{"status":"INVALID_ARGUMENT","message":"API key not valid."}}`,
				http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, `{"models":[{"name":"models/embedder"},
			{"name":"models/gemini-9","supportedGenerationMethods":["generateContent"]}]}`)
	}))
	defer api.Close()
	environ := Environ{"GEMINI_CLI_HOME=" + t.TempDir(), "GOOGLE_GEMINI_BASE_URL=" + api.URL}
	models, err := ListModels(t.Context(), environ, "right")
	if err != nil || !slices.Equal(models, []string{"gemini-9"}) {
		t.Errorf("got %q, %v", models, err)
	}
	if _, err := ListModels(t.Context(), environ, "wrong"); !fault.Is(err, fault.BadCredential) {
		t.Errorf("a wrong key gave %v", err)
	}
}

func TestStoreKeyKeepsTheRestOfTheFile(t *testing.T) {
	// K stands for the variable's name.
	named := strings.NewReplacer("K", "GEMINI_API_KEY").Replace
	utf16 := func(s string) string {
		return "\xff\xfe" + strings.Join(strings.Split(named(s), ""), "\x00") + "\x00"
	}
	for before, want := range map[string]string{
		"":                                "K=new\n",
		"A=1":                             "A=1\nK=new\n",
		"A=1\r\n# K=old\r\n":              "A=1\r\n# K=old\r\nK=new\r\n",
		"\xef\xbb\xbfK=old\nB=caf\u00e9":  "\xef\xbb\xbfK=new\nB=caf\u00e9",
		"# caf\xe9\nK=\nB=2\n":            "# caf\xe9\nK=new\nB=2\n",
		"export K=\"o#ld\" # mine\r\n":    "export K=new # mine\r\n",
		"K=your one here\n K: 'two'\nB=2": "K=new\n K: new\nB=2",
		"MY_K=a\nK_2=b\nK= # none\n":      "MY_K=a\nK_2=b\nK=new # none\n",
		"A=1\rK=old\rB=2\r":               "A=1\rK=new\rB=2\r",
		"A\x00=\x001\x00":                 "A\x00=\x001\x00", // UTF-16 with no mark is refused
		"export K=old; export B=2":        "export K=old; export B=2",
		"P=\"a\nK=inside\nb\"":            "P=\"a\nK=inside\nb\"",
		"A=\"a\"\nK=old\nB='b'":           "A=\"a\"\nK=new\nB='b'",
		"UTF-16":                          "",
	} {
		before, want = named(before), named(want)
		if want == "" {
			before, want = utf16("A=1\r\nK=old\r\n"), utf16("A=1\r\nK=new\r\n")
		}
		// The file is a symlink, as among dotfiles.
		home := t.TempDir()
		target, link := filepath.Join(home, "env"), filepath.Join(home, ".gemini", ".env")
		for _, err := range []error{
			os.WriteFile(target, []byte(before), 0o644), os.Mkdir(filepath.Dir(link), 0o755), os.Symlink(target, link),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		_, err := StoreKey(Environ{"GEMINI_CLI_HOME=" + home}, "new")
		if got, _ := os.ReadFile(target); string(got) != want || (err != nil) != (before == want) {
			t.Errorf("%q became %q, with error %v", before, got, err)
		}
		if info, _ := os.Stat(target); err == nil && runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%q has the mode %v", before, info.Mode())
		}
	}
}
