package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const closedProxy = "http://127.0.0.1:1"

// A routeSetup is how a user and an administrator have set up plain gemini. In its
// texts, PROXY, CERTIFICATE and ACCOUNT stand for what the test provides.
type routeSetup struct {
	env, dotEnv            string // lines of KEY=value
	user, system, defaults string // members of settings.json
	want                   []string
}

func auth(member, authType string) string {
	return fmt.Sprintf(`"security":{"auth":{%q:%q}}`, member, authType)
}

// apply returns a bed with the set-up, in which every host is the bed's API.
func (s routeSetup) apply(t *testing.T) *testbed.Bed {
	b := testbed.New(t)
	proxy, certificate := tlsProxy(t, b, "generativelanguage.googleapis.com", "aiplatform.googleapis.com",
		"gateway.example", "aiplatform.eu.rep.googleapis.com")
	fill := strings.NewReplacer("=PROXY", "=http://"+proxy, "=CERTIFICATE", "="+certificate, "=ACCOUNT",
		"="+federatedAccount(b)).Replace
	if !strings.Contains(s.env+s.dotEnv, "=PROXY") {
		s.env += "\nHTTPS_PROXY=PROXY\nNODE_EXTRA_CA_CERTS=CERTIFICATE"
	}
	b.Setenv("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "METADATA_SERVER_DETECTION=none",
		"GEMINI_CLI_TRUST_WORKSPACE=true")
	b.Setenv(strings.Split(strings.TrimSpace(fill(s.env)), "\n")...)
	b.Write(filepath.Join(b.Home, ".gemini", ".env"), fill(s.dotEnv))
	b.Write(filepath.Join(b.Home, ".gemini", "settings.json"),
		`{"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false,"maxAttempts":1}`+
			strings.TrimSuffix(","+s.user, ",")+"}")
	// The CLI passes over system settings under a folder that others can write to, such as the temporary one.
	dir, err := os.MkdirTemp(testbed.Cache(t), "system")
	testbed.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	b.Write(filepath.Join(dir, "system-defaults.json"), "{"+s.defaults+"}")
	b.Setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH=" + b.Write(filepath.Join(dir, "settings.json"), "{"+s.system+"}"))
	return b
}

// federatedAccount writes application default credentials whose tokens come from a server
// of the test's. Node.js would take a service account's from Google, whatever its file says.
func federatedAccount(b *testbed.Bed) string {
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"cloud-token","token_type":"Bearer","expires_in":3600}`)
	}))
	b.T.Cleanup(tokens.Close)
	return b.Write(filepath.Join(b.Home, "account.json"), fmt.Sprintf(
		`{"type":"external_account","audience":"test",
		"subject_token_type":"urn:ietf:params:oauth:token-type:jwt",
		"token_url":%q,"credential_source":{"file":%q}}`,
		tokens.URL, b.Write(filepath.Join(b.Home, "subject"), "dummy")))
}

// routeOf is where a request went, and as whom.
func routeOf(r *standin.Request) string {
	route := r.URL
	for _, name := range []string{"X-Goog-Api-Key", "Authorization", "X-Team", "X-Vertex-AI-LLM-Request-Type"} {
		route += fmt.Sprintf(" %s=%s", name, r.Header.Get(name))
	}
	return route
}

func TestRequestsGoWherePlainGeminiSendsThem(t *testing.T) {
	t.Parallel()
	const model, bothKeys = "\nGEMINI_MODEL=gemini-2.5-pro", "GEMINI_API_KEY=studio-key\nGOOGLE_API_KEY=vertex-key"
	vertex := []string{"aiplatform.googleapis.com/v1beta1/publishers/", "=vertex-key"}
	for name, s := range map[string]routeSetup{
		"Vertex selected, and a key exported": {
			env: bothKeys, user: auth("selectedType", "vertex-ai") +
				`,"model":{"name":"gemini-2.5-pro"},"billing":{"vertexAi":{"requestType":"dedicated"}}`,
			want: append(vertex, "gemini-2.5-pro", "=dedicated")},
		"a key selected, and Vertex switched on": {
			env:  bothKeys + "\nGOOGLE_GENAI_USE_VERTEXAI=true" + model,
			user: auth("selectedType", "gemini-api-key"), defaults: auth("selectedType", "vertex-ai"),
			want: []string{"generativelanguage.googleapis.com/v1beta/", "=studio-key"}},
		"Vertex switched on in the file": {
			env: "GEMINI_API_KEY=studio-key", dotEnv: "GOOGLE_GENAI_USE_VERTEXAI=true\n" +
				"GOOGLE_API_KEY: vertex-key\nGOOGLE_CLOUD_LOCATION=eu" + model,
			user: `"model":{"name":"gemini-2.5-flash"}`,
			want: []string{"aiplatform.eu.rep.googleapis.com/", "=vertex-key", "gemini-2.5-pro"}},
		"a gateway, its headers and the proxy in the file": {
			env:  "GEMINI_API_KEY=exported-key\nNODE_EXTRA_CA_CERTS=CERTIFICATE",
			user: auth("selectedType", "gemini-api-key"),
			dotEnv: "GEMINI_API_KEY=other\nGOOGLE_GEMINI_BASE_URL=https://gateway.example/team\n" +
				"GEMINI_CLI_CUSTOM_HEADERS=\"X-Team: a\"\nGOOGLE_GENAI_API_VERSION=v1\n" +
				"GEMINI_API_KEY_AUTH_MECHANISM=bearer\nexport ALL_PROXY=PROXY" + model,
			want: []string{"gateway.example/team/v1/models/", "Bearer exported-key", "X-Team=a"}},
		"a cloud account behind a gateway, in the file": {
			env: "GEMINI_API_KEY=studio-key" + model, user: auth("selectedType", "vertex-ai"),
			dotEnv: "GOOGLE_CLOUD_PROJECT=p\nGOOGLE_CLOUD_LOCATION=global\n" +
				"GOOGLE_APPLICATION_CREDENTIALS=ACCOUNT\nGOOGLE_VERTEX_BASE_URL=https://gateway.example/team/",
			want: []string{
				"gateway.example/team/v1beta1/projects/p/locations/global/", "Key= ", "Bearer cloud-token",
			}},
		"a gateway that needs no key": {
			env:  "GOOGLE_GEMINI_BASE_URL=https://gateway.example\nMINE=gemini-2.5-pro",
			user: `"security":{"auth":{"useExternal":true}},"model":{"name":"${MINE:-none}"}`,
			want: []string{"gateway.example/v1beta/models/gemini-2.5-pro", "Key= "}},
		"the system outranks the user": {
			env: bothKeys + model, user: auth("selectedType", "gemini-api-key"),
			system: auth("selectedType", "vertex-ai"), want: vertex},
		"the system's default": {
			env: bothKeys + model, defaults: auth("selectedType", "vertex-ai"),
			system: auth("enforcedType", "vertex-ai"), want: vertex,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := s.apply(t)
			if out := b.Run("", "ask", "q"); out.Code != 0 {
				t.Fatalf("%+v", out)
			}
			ours := routeOf(b.Last())
			wantIn(t, ours, s.want...)
			b.Say("Yes.")
			ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
			defer cancel()
			plain := exec.CommandContext(ctx, testbed.CLI(t), "-p", "q")
			plain.Dir, plain.Env, plain.WaitDelay = b.Project,
				slices.Concat(b.Env, []string{"GEMINI_CLI_NO_RELAUNCH=true"}), time.Second
			out := b.Finish(plain, "")
			if s.system != "" && strings.Contains(out.Stderr, "Security Warning: Skipping") {
				return // plain gemini reads system settings only where root alone can write
			}
			if out.Code != 0 {
				t.Fatalf("plain gemini: %+v", out)
			}
			if theirs := routeOf(b.Last()); ours != theirs {
				t.Errorf("we sent to\n%s\nand plain gemini to\n%s", ours, theirs)
			}
		})
	}
}

func TestAProxyIsUsedOrItsFaultIsNamed(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GOOGLE_GEMINI_BASE_URL=https://gateway.example", "GEMINI_MAX_API_CALLS=1")
	for proxy, want := range map[string]string{
		"socks://127.0.0.1:1":  "dial tcp 127.0.0.1:1",
		"socks4://127.0.0.1:1": "a socks4 proxy cannot be used",
		"http://[127.0.0.1:1":  "the proxy's address cannot be read",
	} {
		b.Setenv("ALL_PROXY=" + proxy)
		wantIn(t, b.Run("", "ask", "q").Stderr, want)
	}
}

func TestASelectedSignInOutranksAKey(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	signIn(t, b)
	// The sign-in and its route move to the file.
	var file []string
	for _, entry := range b.Env {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GOOGLE_") || name == "CODE_ASSIST_ENDPOINT" {
			file = append(file, entry)
			b.Setenv(name)
		}
	}
	b.Write(filepath.Join(b.Home, ".gemini", ".env"), strings.Join(file, "\n"))
	b.Write(filepath.Join(b.Home, ".gemini", "settings.json"), "{"+auth("selectedType", "oauth-personal")+"}")
	b.Setenv("GEMINI_API_KEY=" + testbed.Key)
	if out := b.Run("", "ask", "q"); out.Code != 0 || b.Last().Key != "" {
		t.Errorf("%+v", out)
	}
}

func TestStandInsAreReachedWhateverIsSelected(t *testing.T) {
	t.Parallel()
	for _, authType := range []string{"vertex-ai", "oauth-personal"} {
		b := routeSetup{
			dotEnv: "GOOGLE_API_KEY=vertex-key\nGOOGLE_GENAI_USE_VERTEXAI=true",
			user:   auth("selectedType", "vertex-ai"),
			system: fmt.Sprintf(`"security":{"auth":{"selectedType":%q,"enforcedType":%[1]q}}`, authType),
		}.apply(t)
		b.Setenv("HTTPS_PROXY=" + closedProxy)
		b.Write(filepath.Join(b.Home, ".gemini", "oauth_creds.json"), "{}")
		if out := b.Run("", "--demo", "ask", "q"); out.Code != 0 {
			t.Errorf("%s: the demo gave %+v", authType, out)
		}
		wantIn(t, b.Run("", "doctor").Stdout, "ok    confinement")
		if status := statusOf(b.Stdio()); len(status.Models) == 0 || status.Error != nil || b.Calls() != 0 {
			t.Errorf("%s: %d calls gave %+v", authType, b.Calls(), status)
		}
	}
}

func TestTheCLIsFilesAreReadAfresh(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_API_KEY=${GEMINI_API_KEY}")
	file := b.Write(filepath.Join(b.Home, ".gemini", ".env"), "GEMINI_API_KEY=thefirst1one")
	c := b.Stdio()
	answered(t, c, `{"query":"q"}`)

	b.Write(file, "GEMINI_API_KEY=thesecond2one\nGEMINI_MODEL=gemini-2.5-pro")
	answered(t, c, `{"query":"I went from thefirst1one to thesecond2one"}`)
	wantIn(t, routeOf(b.Last()), "=thesecond2one", "gemini-2.5-pro")
	wantNotIn(t, string(b.Last().Body), "thefirst1one", "thesecond2one")

	b.Write("gemini-config.json", `{"model":"flash"}`)
	if answered(t, b.Stdio(), `{"query":"q"}`); !strings.Contains(b.Last().Model, "flash") {
		t.Errorf("our own setting gave way to %s", b.Last().Model)
	}
}
