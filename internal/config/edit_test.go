package config

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// userFileWith makes an empty home with a settings file, and returns a function that reads that file.
func userFileWith(t *testing.T, content string) func() string {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	path, _ := UserFile()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return func() string {
		data, _ := os.ReadFile(path)
		return string(data)
	}
}

func TestEditsKeepTheRestOfTheFile(t *testing.T) {
	utf16 := func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" }
	// An empty value unsets the key, and an empty want is a refusal.
	for _, c := range []struct{ before, key, value, want string }{
		{"", "timeout", "5m", "{\n  \"timeout\": 300\n}\n"},
		{"{\r\n\t\"port\": 1 // mine\r\n}", "explore", "no",
			"{\r\n\t\"port\": 1, // mine\r\n\t\"explore\": false\r\n}"},
		{"\ufeff{\"Model\": /* a */ \"x\",} // end", "model", "pro", "\ufeff{\"Model\": /* a */ \"pro\",} // end"},
		{utf16(`{"port": 1}`), "PORT", "2", utf16(`{"port": 2}`)},
		{`{"port": "wrong", "timeout": "wrong"}`, "port", "2", `{"port": 2, "timeout": "wrong"}`},
		{`{"system_prompt": 1}`, "system_prompt", "[be] brief", `{"system_prompt": "[be] brief"}`},
		{`{"exclude_patterns": "a"}`, "exclude_patterns", "[ab]", "{\"exclude_patterns\": [\n    \"[ab]\"\n  ]}"},
		{`{"extra_patterns.complaints": ["a"], "port": 1}`, "extra_patterns.complaints", "", `{ "port": 1}`},
		{`{"Extra_Patterns": {"complaints": "a"}}`, "extra_patterns.complaints", "", `{"Extra_Patterns": {}}`},
		{"{\n// kept\n\"port\": 1,\n\"a\": 0,\n\"Port\": 2\n}", "port", "", "{\n// kept\n\"a\": 0\n}"},
		{`{"a": 0, "port": 1, "port": null}`, "port", "", `{"a": 0}`},
		{`{"port": null}`, "port", "2", `{"port": 2}`},
		{`{"port": 1}`, "port", "70000", ""},
		{`{"port": 1}`, "port", "[1]", ""},
		{`{"port": 1}`, "prot", "2", ""},
		{`{"port": 1}`, "-", "2", ""},
		{`{"port": 1}`, "system_prompt", strings.Repeat("x", maxFileSize), ""},
		{`{"port": 1`, "port", "2", ""},
		{"{\"a\": \"caf\xe9\"}", "port", "2", ""},
	} {
		read := userFileWith(t, c.before)
		var err error
		if c.value == "" {
			err = Unset(c.key)
		} else {
			err = Set(c.key, c.value)
		}
		if got := read(); c.want == "" && (err == nil || got != c.before) || c.want != "" && got != c.want {
			t.Errorf("%s %.20q in %q gave %.200q, %v", c.key, c.value, c.before, got, err)
		}
	}
}

func TestSetReadsWhatGetPrints(t *testing.T) {
	userFileWith(t, `{"providers": {"lab": {"base_url": "https://lab.example/v1"}}, "temperature": 0.5}`)
	before, _ := LoadUser()
	for _, key := range Keys() {
		want, _ := before.Get(key)
		if want == "" {
			continue
		}
		setErr := Set(key, want)
		after, err := LoadUser()
		if got, _ := after.Get(key); got != want || setErr != nil || err != nil {
			t.Errorf("%s: %q became %q: %v, %v", key, want, got, setErr, err)
		}
	}
}

func TestSetKeepsAProvidersHeadersAndQuery(t *testing.T) {
	read := userFileWith(t, "")
	entry := `{"lab": {"base_url": "https://lab.example/v1?api-version=preview", "headers": {"X-Team": "compilers"}}}`
	for _, value := range []string{entry, "lab,openai"} {
		err := Set("providers", value)
		got := read()
		if err != nil || !strings.Contains(got, "version=preview") || !strings.Contains(got, "compilers") {
			t.Errorf("%s gave %s, %v", value, got, err)
		}
	}
}

func TestASyntaxErrorQuotesNoValue(t *testing.T) {
	userFileWith(t, `{"key": hunter2}`)
	if err := Set("port", "1"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestEditsAtOnceAreAllKept(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	keys := []string{"timeout", "auto_timeout", "max_api_calls", "auto_per_hour", "max_history_entries"}
	var editors sync.WaitGroup
	for _, key := range keys {
		editors.Go(func() { _ = Set(key, "17") }) // a failure shows below
	}
	editors.Wait()
	settings, err := LoadUser()
	for _, key := range keys {
		if value, _ := settings.Get(key); value != "17" {
			t.Errorf("%s is %s: %v", key, value, err)
		}
	}
}
