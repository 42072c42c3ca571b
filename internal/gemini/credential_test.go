package gemini

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func TestFindCredential(t *testing.T) {
	defer func(original string) { goos = original }(goos)
	goos = "linux"
	const vertex = "GOOGLE_CLOUD_PROJECT=p\nGOOGLE_CLOUD_LOCATION=l"
	const vertexEnv = "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=l"
	for name, c := range map[string]struct{ env, dotEnv, selected, stored, want, problem string }{
		"environment first": {env: "GEMINI_API_KEY=a", dotEnv: "GEMINI_API_KEY=b", stored: "oauth_creds.json",
			want: "api_key|environment|gemini-api-key|GEMINI_API_KEY=a"},
		"blank is unset": {env: "GEMINI_API_KEY=", dotEnv: "GEMINI_API_KEY=b\nNODE_OPTIONS=x\nGOOGLE_GEMINI_BASE_URL=y",
			want: "api_key|~/.gemini/.env|gemini-api-key|GEMINI_API_KEY=b"},
		"vertex beats a key": {env: "GEMINI_API_KEY=a\nGOOGLE_GENAI_USE_VERTEXAI=True\n" + vertex,
			want: "vertex|environment|vertex-ai|" + vertexEnv},
		"vertex from both": {env: "GOOGLE_GENAI_USE_VERTEXAI=true", dotEnv: vertex,
			want: "vertex|~/.gemini/.env|vertex-ai|" + vertexEnv},
		"vertex selected": {env: vertex, selected: "vertex-ai", want: "vertex|environment|vertex-ai|" + vertexEnv},
		"vertex incomplete": {env: "GOOGLE_GENAI_USE_VERTEXAI=true\nGEMINI_API_KEY=a",
			problem: "GOOGLE_CLOUD_LOCATION"},
		"cloud shell": {env: "CLOUD_SHELL=true", want: "sign_in|environment|compute-default-credentials|"},
		"signed in": {dotEnv: "GOOGLE_CLOUD_PROJECT=p", selected: "oauth-personal", stored: "oauth_creds.json",
			want: "sign_in|stored sign-in|oauth-personal|GOOGLE_CLOUD_PROJECT=p"},
		"signed out": {selected: "oauth-personal", problem: "aistudio.google.com"},
		"key in the CLI": {selected: "gemini-api-key", stored: "gemini-credentials.json",
			want: "sign_in|stored sign-in|gemini-api-key|"},
		"no key in the CLI": {selected: "gemini-api-key", stored: "oauth_creds.json", problem: "GEMINI_API_KEY"},
		"another home": {env: "GEMINI_CLI_HOME=@/elsewhere", dotEnv: "GEMINI_API_KEY=b",
			problem: "GEMINI_API_KEY"},
		"wrong variable": {env: "GOOGLE_API_KEY=a", problem: "uses GOOGLE_API_KEY only"},
		"unexpanded":     {env: "GEMINI_API_KEY=${GEMINI_API_KEY}", problem: "GEMINI_API_KEY is not set"},
		"sign-in beats a key": {env: "GEMINI_API_KEY=a\nALL_PROXY=proxy:1",
			selected: "oauth-personal", stored: "oauth_creds.json",
			want: "sign_in|stored sign-in|oauth-personal|HTTPS_PROXY=http://proxy:1"},
		"left-over selection": {env: "GEMINI_API_KEY=a", selected: "oauth-personal",
			want: "api_key|environment|gemini-api-key|GEMINI_API_KEY=a"},
		"company's signed out": {env: "GEMINI_API_KEY=a\nGOOGLE_CLOUD_PROJECT=p", selected: "oauth-personal",
			problem: "not signed in"},
		"vertex, with no key": {env: "GOOGLE_GENAI_USE_VERTEXAI=true\n" + vertex, selected: "gemini-api-key",
			want: "vertex|environment|vertex-ai|" + vertexEnv},
		"enforced": {env: "GEMINI_API_KEY=a\n" + vertex, selected: `","enforcedType":"vertex-ai`,
			want: "vertex|environment|vertex-ai|" + vertexEnv},
		"against the enforced": {env: "GEMINI_API_KEY=a\n" + vertex,
			selected: `gemini-api-key","enforcedType":"vertex-ai`,
			problem:  "enforce"},
		"broken settings": {env: "GEMINI_API_KEY=a", selected: `"`, problem: "settings.json"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk(t)
			d.put("@/home/.gemini/.env", c.dotEnv)
			d.put("@/home/.gemini/settings.json", `{"security":{"auth":{"selectedType":"`+c.selected+`"}}} // mine`)
			if c.stored != "" {
				d.put("@/home/.gemini/"+c.stored, "{}")
			}
			found, err := FindRoute(d.environ(c.env))
			if c.problem != "" {
				if !fault.Is(err, fault.NoCredential) ||
					!strings.Contains(err.Error()+fault.From(err).Hint, c.problem) {
					t.Errorf("got %v, want %q", err, c.problem)
				}
				return
			}
			got := strings.Join([]string{found.Kind, found.Source, found.AuthType, strings.Join(found.Env, " ")}, "|")
			if err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestDotEnvAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("GEMINI_API_KEY=abc\r\n")
	for _, text := range []string{
		utf16, "\ufeffGEMINI_API_KEY=abc", "A=1\rGEMINI_API_KEY=abc\r", `export GEMINI_API_KEY="abc" # mine`,
		"GEMINI_API_KEY: abc", "GEMINI_API_KEY = 'abc'\n#GEMINI_API_KEY=old",
		"GEMINI_API_KEY=old\nnotes\nGEMINI_API_KEY=abc # new",
	} {
		d := newDisk(t)
		d.put("@/home/.gemini/.env", text)
		if found, err := FindRoute(d.environ()); err != nil || found.APIKey != "abc" {
			t.Errorf("%q: got %q, %v", text, found.APIKey, err)
		}
	}
}

func TestProjectsDotEnvIsNoCredential(t *testing.T) {
	d := newDisk(t)
	d.put("@/project/.env", "GEMINI_API_KEY=theirs")
	d.put("@/project/.gemini/.env", "GEMINI_API_KEY=theirs")
	t.Chdir(strings.ReplaceAll("@/project", "@", d.root))
	found, err := FindRoute(nil)
	if !fault.Is(err, fault.NoCredential) || found.Kind != "none" {
		t.Errorf("kind %q", found.Kind)
	}
}

func FuzzParseVariables(f *testing.F) {
	f.Add("export A='b' # c\r\nD=\"")
	f.Fuzz(func(t *testing.T, text string) {
		for key, value := range parseVariables(text) {
			if strings.ContainsAny(key+value, "\r\n") || !strings.Contains(text, value) {
				t.Errorf("%q=%q", key, value)
			}
		}
	})
}

// disk is a made-up machine. In its paths and variables, "@/" stands for its root.
type disk struct {
	t    *testing.T
	root string
}

func newDisk(t *testing.T) disk { return disk{t, t.TempDir()} }

func (d disk) put(path, content string) {
	path = strings.ReplaceAll(path, "@", d.root)
	must(d.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
}

func (d disk) environ(vars ...string) Environ {
	return strings.Split(strings.ReplaceAll("HOME=@/home\n"+strings.Join(vars, "\n"), "@", d.root), "\n")
}
