package config

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// given is the text of each source.
type given struct {
	user, project, file string
	env                 []string
}

// sources lays g out in a new home, with none of our variables but g's.
func (g given) sources(t *testing.T) Sources {
	t.Helper()
	home := t.TempDir()
	for _, k := range keysOf(&Settings{}) {
		if k.variable != "" {
			t.Setenv(k.variable, "")
		}
	}
	for _, pair := range append([]string{"HOME=" + home, "XDG_CONFIG_HOME=", "XDG_STATE_HOME=" + home}, g.env...) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	write := func(path, text string) string {
		if text == "" {
			return ""
		}
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
	dir, _ := os.UserConfigDir()
	write(filepath.Join(dir, appDir, FileName), g.user)
	write(filepath.Join(home, FileName), g.project)
	return Sources{ProjectRoot: home, File: write(filepath.Join(home, "etc", "named.json"), g.file)}
}

func (g given) load(t *testing.T) Settings {
	t.Helper()
	s, err := Load(g.sources(t))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// same compares the values, since the settings' parsers cannot be compared.
func same(a, b Settings) bool {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return len(first) > 0 && string(first) == string(second) && a.AuthSecretKey.Value == b.AuthSecretKey.Value
}

func wantRemarks(t *testing.T, s Settings, want ...string) {
	t.Helper()
	if !slices.EqualFunc(s.Remarks, want, strings.Contains) {
		t.Errorf("remarks:\n%s\nwant %q", strings.Join(s.Remarks, "\n"), want)
	}
}

func wantProblem(t *testing.T, err error, words string) {
	t.Helper()
	if !fault.Is(err, fault.BadSettings) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

const example = `{"enabled":true,"auto_consult":true,"cli_command":"gemini","timeout":300,"rate_limit_delay":5.0,
 "log_consultations":true,"model":"gemini-2.5-flash","sandbox_mode":true,"debug_mode":false,
 "include_history":true,"max_history_entries":10,
 "uncertainty_thresholds":{"uncertainty_patterns":true,"complex_decisions":true,"critical_operations":true}}`

func TestFileAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(example)
	for _, text := range []string{
		example, utf16, "\ufeff" + example, strings.ReplaceAll(example, "\n", " // why\r\n") + "// end",
		strings.NewReplacer("300", `"5m"`, "5.0", `"5"`, "}}",
			`,},"$schema":"x","temperature":null,"fallback_model":"",}`).Replace(example),
	} {
		s := given{project: text}.load(t)
		wantRemarks(t, s)
		if s.Timeout.Value != 5*time.Minute || s.RateLimitDelay.Value != 5*time.Second ||
			s.Model.Value != "gemini-2.5-flash" || len(s.Files) != 1 {
			t.Errorf("%q gave %+v", text, s)
		}
	}
}

func TestShippedFileHoldsTheDefaults(t *testing.T) {
	sources := given{}.sources(t)
	want, _ := Load(sources)
	sources.ProjectRoot = "../.."
	want.Files = []string{filepath.Join("../..", FileName)}
	if got, err := Load(sources); err != nil || !same(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLaterSourcesWin(t *testing.T) {
	s := given{
		user:    `{"model":"u","fallback_model":"u","timeout":1,"max_history_entries":1,"exclude_patterns":["u"]}`,
		project: `{"fallback_model":"p","timeout":2,"max_history_entries":2,"exclude_patterns":["p","u"]}`,
		file:    `{"timeout":3,"max_history_entries":3,"exclude_patterns":"f{1,2}","state_dir":"state"}`,
		env: []string{"GEMINI_MAX_HISTORY=4", "GEMINI_MODEL= ", "GEMINI_TIMEOUT=${GEMINI_TIMEOUT}",
			"GEMINI_FALLBACK_MODEL=${user_config.model}"},
	}.load(t)
	wantRemarks(t, s)
	if s.Model.Value != "u" || s.FallbackModel.Value != "p" || s.Timeout.Value.Seconds() != 3 ||
		s.MaxHistoryEntries.Value != 4 || len(s.Files) != 3 ||
		!slices.Equal(s.ExcludePatterns.Value, Patterns{"u", "f{1,2}", "p"}) ||
		s.ImageDir.Value != filepath.Join(os.Getenv("HOME"), "etc/state/images") {
		t.Errorf("got %+v", s)
	}
}

func TestEnvironment(t *testing.T) {
	secret := strings.Repeat("s", 32)
	s := given{env: []string{
		"GEMINI_ENABLED=No", "GEMINI_PREWARM=on\r", "GEMINI_TIMEOUT=060", "GEMINI_RATE_LIMIT=250ms",
		"GEMINI_MCP_PORT=08080",
		"GEMINI_SANDBOX=docker", "GEMINI_ALLOWED_MODELS=pro, gemini-2.5-flash", "GEMINI_TEMPERATURE=0",
		"GEMINI_SENSITIVITY=HIGH",
		"GEMINI_IMAGE_DIR=~/art", "GEMINI_AUTH_SECRET_KEY=" + secret, "DEBUG=1", "MODEL=other",
	}}.load(t)
	if s.Enabled.Value || !s.Prewarm.Value || s.Timeout.Value.Seconds() != 60 || s.Port.Value != 8080 ||
		s.Model.Value != "pro" || len(s.AllowedModels.Value) != 2 ||
		*s.Temperature.Value != 0 || s.Sensitivity.Value != "high" ||
		s.ImageDir.Value != filepath.Join(os.Getenv("HOME"), "art") ||
		s.AuthSecretKey.Value != secret || s.DebugMode.Value || s.DisabledBy != "" {
		t.Errorf("got %+v", s)
	}
	if text, err := json.Marshal(s); err != nil || strings.Contains(string(text), secret) ||
		!strings.Contains(string(text), `"rate_limit_delay":0.25`) {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestProjectCannotSetTheUsersKeys(t *testing.T) {
	sources := given{}.sources(t)
	want, _ := Load(sources)
	sources.ReplaceProjectFile = true
	for name, value := range map[string]string{
		"cli_command": `"./run"`, "auto_cooldown": "0", "auto_per_hour": "99", "allowed_models": `["x"]`,
		"system_prompt": `"x"`,
		"temperature":   "2", "max_output_tokens": "1", "image_tool": "true", "image_model": `"x"`, "image_dir": `"."`,
		"port": `"nonsense"`, "host": `"0.0.0.0"`, "container_policy": `"allow"`, "state_dir": `"."`, "prewarm": "true",
		"-": `"x"`, "auth_secret_key": `"x"`, "user_dir": `"."`,
		"engine": `"api"`, "max_api_calls": "99", "auto_headless": "true",
		"providers": `{"lab":{"base_url":"https://lab.example/v1"}}`,
	} {
		sources.ProjectFile = []byte(`{"` + name + `":` + value + `}`)
		got, err := Load(sources)
		wantRemarks(t, got, name)
		got.Files, got.Remarks = nil, nil
		if err != nil || !same(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestProjectCannotUndoCaution(t *testing.T) {
	const project = `{"explore":true,"rate_limit_delay":1,"model":"pro","debug_mode":true,` +
		`"uncertainty_thresholds":{"complex_decisions":true}}`
	s := given{
		user: `{"explore":false,"rate_limit_delay":9,"debug_mode":false,` +
			`"uncertainty_thresholds":{"complex_decisions":false}}`,
		project: project, env: []string{"GEMINI_ALLOWED_MODELS=flash"},
	}.load(t)
	wantRemarks(t, s, "explore is ignored", "rate_limit_delay", "allowed_models", "debug_mode", "complex_decisions")
	if s.Explore.Value || s.RateLimitDelay.Value.Seconds() != 9 || s.Model.Value != "flash" || s.DebugMode.Value ||
		s.UncertaintyThresholds.ComplexDecisions.Value {
		t.Errorf("got %+v", s)
	}
	s = given{project: project}.load(t)
	if s.RateLimitDelay.Value.Seconds() != 1 || s.Model.Value != "pro" || !s.DebugMode.Value {
		t.Errorf("over the defaults, got %+v", s)
	}
}

func TestProjectMayOnlySendLess(t *testing.T) {
	s := given{
		user: `{"auto_moments":["doubt","stuck"],"review_verify":false}`,
		project: `{"auto_moments":"plan,doubt","auto_evidence":"output","review_verify":true,"model":"openai:o3",` +
			`"fallback_model":"models/xai:grok","auto_model":"ollama:qwen3:8b"}`,
	}.load(t)
	wantRemarks(t, s, "auto_moments", "auto_evidence", "review_verify", "another provider", "another provider",
		"another provider")
	if !slices.Equal(s.AutoMoments.Value, []string{"doubt"}) || s.AutoEvidence.Value != "changes" ||
		s.ReviewVerify.Value || s.Model.Value != "flash" || s.FallbackModel.Value != "" || s.AutoModel.Value != "" {
		t.Errorf("got %+v", s)
	}
	for _, none := range []string{`[]`, `"none"`, `["None"]`} {
		s = given{project: `{"auto_moments":` + none +
			`,"auto_evidence":"reply","review_verify":false,"auto_model":"models/lite"}`}.load(t)
		wantRemarks(t, s)
		if len(s.AutoMoments.Value) > 0 || s.AutoEvidence.Value != "reply" || s.ReviewVerify.Value ||
			s.AutoModel.Value != "lite" {
			t.Errorf("%s: got %+v", none, s)
		}
	}
}

func TestEachDirection(t *testing.T) {
	for _, c := range []struct{ key, user, project, want string }{
		{"sensitivity", `"low"`, `"any"`, `"low"`}, {"sensitivity", "null", `"high"`, `"normal"`},
		{"sensitivity", `"any"`, `"high"`, `"high"`},
		{"max_context_length", "1000", "0", "1000"}, {"max_context_length", "1000", "2000", "1000"},
		{"max_context_length", "1000", "10", "10"}, {"max_context_length", "null", "10", "10"},
		{"max_history_entries", "null", "99", "10"}, {"max_history_entries", "5", "0", "0"},
		{"include_history", "false", "true", "false"}, {"log_consultations", "true", "false", "false"},
	} {
		s := given{user: `{"` + c.key + `":` + c.user + `}`,
			project: `{"` + strings.ToUpper(c.key) + `":` + c.project + `}`}.load(t)
		shown, _ := json.Marshal(s)
		if !strings.Contains(string(shown), `"`+c.key+`":`+c.want+`,`) ||
			(len(s.Remarks) == 0) != (c.want == c.project) {
			t.Errorf("%+v gave %s", c, shown)
		}
	}
	s := given{user: `{"sensitivity":"low"}`, project: `{"extra_patterns":{"complex_decisions":["."]}}`}.load(t)
	if wantRemarks(t, s, "sensitivity is low"); len(s.ExtraPatterns.ComplexDecisions.Value) > 0 {
		t.Errorf("got %+v", s.ExtraPatterns)
	}
}

func TestTheGeminiCLIsModelIsTheDefault(t *testing.T) {
	sources := given{env: []string{"GEMINI_CLI_HOME="}}.sources(t)
	file := filepath.Join(os.Getenv("HOME"), ".gemini", "settings.json")
	if err := errors.Join(os.Mkdir(filepath.Dir(file), 0o700),
		os.WriteFile(file, []byte(`{"model":{"name":"pro"}}`), 0o600)); err != nil {
		t.Fatal(err)
	}
	if s, _ := Load(sources); s.Model.Value != "pro" {
		t.Errorf("the model is %s", s.Model.Value)
	}
}

func TestProviders(t *testing.T) {
	const user = `{"model":"ollama:qwen3:8b","providers":{"ollama":{}, /* ours */ ` +
		`"lab":{"base_url":"https://lab.example/v1","key_env":"LAB_KEY",}}}`
	lab := Provider{BaseURL: "https://lab.example/v1", KeyEnv: "LAB_KEY"}
	s := given{user: user, project: `{"auto_model":"flash"}`}.load(t)
	wantRemarks(t, s, "in place of your provider")
	if !reflect.DeepEqual(s.Providers.Value, Providers{"ollama": {}, "lab": lab}) || s.AutoModel.Value != "" {
		t.Errorf("got %+v", s)
	}
	s = given{user: user, env: []string{"GEMINI_PROVIDERS=lab, OpenRouter",
		"GEMINI_ALLOWED_MODELS=models/pro,openrouter:meta/llama-3:free"}}.load(t)
	if !reflect.DeepEqual(s.Providers.Value, Providers{"openrouter": {}, "lab": lab}) ||
		!slices.Equal(s.AllowedModels.Value, []string{"pro", "openrouter:meta/llama-3:free"}) {
		t.Errorf("got %+v", s)
	}
}

func TestOffStaysOff(t *testing.T) {
	sources := given{project: `{"enabled":false,"auto_consult":"no"}`, file: `{"auto_consult":true}`,
		env: []string{"GEMINI_ENABLED=1"}}.sources(t)
	if s, _ := Load(sources); s.Enabled.Value || s.AutoConsult.Value || s.DisabledBy == "" || !s.ProjectAutoOff {
		t.Errorf("got %+v", s)
	}
	sources.ReplaceProjectFile = true
	if s, _ := Load(sources); !s.Enabled.Value || s.ProjectAutoOff {
		t.Errorf("the working tree's file was read: %+v", s)
	}
}

func TestNamingTheProjectsFileTrustsIt(t *testing.T) {
	sources := given{project: `{"port":9000}`}.sources(t)
	sources.File = filepath.Join(sources.ProjectRoot, FileName)
	s, _ := Load(sources)
	wantRemarks(t, s)
	if s.Port.Value != 9000 || len(s.Files) != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestUnknownKeys(t *testing.T) {
	s := given{project: `{"timout":1,
		"rate_limit":1,"autoConsult":false,"uncertainty_thresholds":{"complex":false},"api_key":"x","model":"a",
			"model":"b","\u001b[2J":1}`}.load(t)
	wantRemarks(t, s, `:1: unknown key "timout" is ignored; the nearest is "timeout"`, `"rate_limit_delay"`,
		`"auto_consult"`,
		`"uncertainty_thresholds.complex_decisions"`, "GEMINI_API_KEY", ":3: model is given twice", `"\x1b[2J"`)
}

func TestBadSettings(t *testing.T) {
	for words, g := range map[string]given{
		"json:2: timeout must be a time":                  {project: "{\n\"timeout\":-1}"},
		"from 0.001 to 170, not \"3m\"":                   {project: `{"auto_timeout":"3m"}`},
		"GEMINI_RATE_LIMIT must be a time":                {env: []string{"GEMINI_RATE_LIMIT=2,5"}},
		"GEMINI_TEMPERATURE must be a number from 0 to 2": {env: []string{"GEMINI_TEMPERATURE=NaN"}},
		"GEMINI_DEBUG must be true or false":              {env: []string{"GEMINI_DEBUG=maybe"}},
		"a whole number, not \"1.5\"":                     {user: `{"port":1.5}`},
		"one of low, normal, high, any":                   {user: `{"sensitivity":"max"}`},
		"a model's name":                                  {project: `{"model":"--yolo"}`},
		"one of doubt, stuck, plan":                       {env: []string{"GEMINI_AUTO_MOMENTS=doubt,always"}},
		"in your own file, not \"opnai\"":                 {env: []string{"GEMINI_PROVIDERS=opnai"}},
		"providers must be a list of names":               {user: `{"providers":{"openai":{"api_key":"x"}}}`},
		"has no password":                                 {user: `{"providers":{"a":{"base_url":"http://a:b@c"}}}`},
		"not the key itself":                              {user: `{"providers":{"openai":{"key_env":"sk-abc"}}}`},
		"one value, not a list":                           {project: `{"model":["a"]}`},
		"or an object":                                    {project: `{"model":{}}`},
		"list of strings":                                 {project: `{"exclude_patterns":[1]}`},
		"missing closing )":                               {project: `{"extra_patterns":{"complex_decisions":["("]}}`},
		"backspace":                                       {project: `{"exclude_patterns":["\bx"]}`},
		"uncertainty_thresholds must be an object":        {project: `{"uncertainty_thresholds":false}`},
		"line 2, column 1":                                {project: "{\"model\":\"a\"\n\"port\":1}"},
		"backslash":                                       {user: `{"state_dir":"C:\Users"}`},
		"not a JSON object":                               {file: `[]`},
		"UTF-8":                                           {user: "{\"system_prompt\":\"caf\xe9\"}"},
		"larger than 64 KB":                               {project: strings.Repeat("[", 1<<20)},
	} {
		s, err := Load(g.sources(t))
		wantProblem(t, err, words)
		if s.Timeout.Value != Defaults().Timeout.Value || s.Model.Value != "flash" || s.StateDir.Value == "" {
			t.Errorf("%s: not usable: %+v", words, s)
		}
	}
	_, err := Load(Sources{File: "missing.json"})
	wantProblem(t, err, "missing.json")
}

func TestEveryBadVariableIsReported(t *testing.T) {
	s, err := Load(given{user: `{"timeout":7}`, env: []string{
		"GEMINI_ENABLED=maybe", "GEMINI_TIMEOUT=soon", "GEMINI_MAX_CONTEXT=-1", "GEMINI_PREWARM=yes",
		"UNCERTAINTYTHRESHOLDS_COMPLEXDECISIONS=no", "USERDIR=elsewhere",
	}}.sources(t))
	for _, words := range []string{"GEMINI_ENABLED", "GEMINI_TIMEOUT", "from 0 to 100000000"} {
		wantProblem(t, err, words)
	}
	if s.Timeout.Value.Seconds() != 7 || !s.Prewarm.Value || !s.UncertaintyThresholds.ComplexDecisions.Value ||
		s.UserDir == "elsewhere" {
		t.Errorf("got %+v", s)
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	s, err := Load(given{project: "TOKEN_hush", env: []string{"GEMINI_AUTH_SECRET_KEY=hush"}}.sources(t))
	wantProblem(t, err, FileName)
	if strings.Contains(err.Error(), "hush") || s.AuthSecretKey.Value == "" {
		t.Errorf("got %v, and secret %q", err, s.AuthSecretKey.Value)
	}
}

func TestProjectFileThatIsADevice(t *testing.T) {
	sources := given{}.sources(t)
	if err := os.Symlink("/dev/zero", filepath.Join(sources.ProjectRoot, FileName)); err != nil {
		t.Fatal(err)
	}
	_, err := Load(sources)
	wantProblem(t, err, "not a regular file")
}

func FuzzProjectFile(f *testing.F) {
	f.Add([]byte(example))
	f.Add([]byte(`{"exclude_patterns":["a"],"allowed_models":["b"],"temperature":1,"host":"c"}`))
	want, _ := Load(Sources{})
	f.Fuzz(func(t *testing.T, data []byte) {
		got, _ := Load(Sources{ReplaceProjectFile: true, ProjectFile: data})
		for i, k := range keysOf(&got) {
			value, _ := k.state()
			users, _ := keysOf(&want)[i].state()
			if !k.projectMaySet() && !reflect.DeepEqual(value, users) {
				t.Errorf("a project set %s", k.name)
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		if _, err := Load(Sources{ProjectRoot: "../.."}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestProjectCannotReplaceADefaultFromAllowedModels(t *testing.T) {
	for _, key := range []string{"model", "auto_model", "fallback_model"} {
		s := given{
			user: `{"providers":["ollama"],"allowed_models":["ollama:q","pro"]}`, project: `{"` + key + `":"pro"}`,
		}.load(t)
		wantRemarks(t, s, "in place of your provider")
		if s.Model.Value != "ollama:q" || s.AutoModel.Value != "" || s.FallbackModel.Value != "" {
			t.Errorf("%s: got %q, %q and %q", key, s.Model.Value, s.AutoModel.Value, s.FallbackModel.Value)
		}
	}
	s := given{user: `{"allowed_models":["flash-lite","pro"]}`, project: `{"model":"pro"}`}.load(t)
	if wantRemarks(t, s); s.Model.Value != "pro" {
		t.Errorf("among Gemini's models, got %q", s.Model.Value)
	}
}

func TestALowerEvidenceLevelStaysLow(t *testing.T) {
	const project = `{"auto_evidence":"reply","auto_moments":["plan"]}`
	for _, g := range []given{
		{project: project, env: []string{"GEMINI_AUTO_EVIDENCE=output", "GEMINI_AUTO_MOMENTS=doubt"}},
		{project: project, file: `{"auto_evidence":"output","auto_moments":["doubt"]}`},
		{project: `{"auto_evidence":"output"}`, file: `{"auto_evidence":"reply","auto_moments":["doubt"]}`},
	} {
		sources := g.sources(t)
		for _, from := range []Sources{sources, {File: sources.File, Around: []string{sources.ProjectRoot}}} {
			s, err := Load(from)
			if err != nil || s.AutoEvidence.Value != "reply" || !slices.Equal(s.AutoMoments.Value, []string{"doubt"}) {
				t.Errorf("%+v: got %q, %q, %v", g, s.AutoEvidence.Value, s.AutoMoments.Value, err)
			}
		}
	}
}
