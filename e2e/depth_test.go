package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestModesAndThinking(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_INCLUDE_HISTORY=false", "GEMINI_TEMPERATURE=0.3", "GEMINI_MAX_OUTPUT_TOKENS=999",
		"GEMINI_SYSTEM_PROMPT=Answer in French.")
	modes := filepath.Join(userSettings(b), "modes")
	b.Write(filepath.Join(modes, "haiku.md"), "\ufeff---\r\nthinking: minimal\r\n---\r\nAnswer as a haiku.\r\n")
	b.Write(filepath.Join(modes, "chat.md"), "My own chat.")
	b.Write(filepath.Join(modes, "broken.md"), "---\nthinking: lots\n---\nHm.")
	c := b.Stdio()
	thinking := func() string {
		config := b.Last().Payload().GenerationConfig.ThinkingConfig
		return fmt.Sprint(config.ThinkingLevel, config.ThinkingBudget)
	}

	prompts := map[string]bool{}
	for _, mode := range []string{
		"opinion", "analyze", "debug", "thinkdeep", "security", "testgen", "refactor", "challenge", "steps",
	} {
		answered(t, c, `{"query":"q","mode":"`+mode+`"}`)
		prompts[b.Last().Text()] = true
		wantIn(t, b.Last().Text(), map[string]string{"steps": "numbered steps", "debug": "root cause"}[mode])
	}
	if len(prompts) != 9 {
		t.Errorf("nine modes gave %d prompts", len(prompts))
	}
	payload := b.Last().Payload()
	if g := payload.GenerationConfig; *g.Temperature != 0.3 || g.MaxOutputTokens != 999 {
		t.Errorf("generation settings: %+v", g)
	}
	wantIn(t, payload.SystemInstruction.Parts[0].Text, "second opinion", "Answer in French.")

	answered(t, c, `{"query":"q","mode":"chat"}`)
	wantIn(t, b.Last().Text(), "My own chat.")
	answered(t, c, `{"query":"q","mode":"haiku"}`)
	wantIn(t, b.Last().Text()+thinking(), "Answer as a haiku.", "LOW")
	wantIn(t, refused(t, c, `{"query":"q","mode":"broken"}`, "bad_settings").Error.Message, "broken.md", "lots")

	for args, want := range map[string]string{
		`"thinking":"low"`:                              "LOW0",
		`"thinking":"max"`:                              "HIGH0",
		`"mode":"testgen"`:                              "MEDIUM0",
		`"thinking":"minimal","model":"pro"`:            "LOW0",
		`"thinking":"low","model":"gemini-2.5-flash"`:   "2048",
		`"mode":"thinkdeep","model":"gemini-2.5-pro"`:   "32768",
		`"thinking":"medium","model":"gemini-9-future"`: "MEDIUM0",
		`"thinking":"minimal","model":"flash-lite"`:     "MINIMAL0",
		`"thinking":"max","model":"gemini-4-argon"`:     "XHIGH0",
	} {
		if answered(t, c, `{"query":"q",`+args+`}`); thinking() != want {
			t.Errorf("%s sent %s to %s, want %s", args, thinking(), b.Last().Model, want)
		}
	}
	wantIn(t, notes(answered(t, c, `{"query":"q","thinking":"low","model":"other"}`)), "thinking was not set")
}

func TestStablePartsComeFirst(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("big.go", "package big // THE-FILE\n")
	b.Replies(standin.Reply{Text: "Yes.", Cached: 700})
	var prefixes []string
	for _, question := range []string{"First?", "Second?"} {
		result := testbed.Decode[consult.Result](t, b.Run("", "ask", "--json", "-f", "big.go", question).Stdout)
		if result.Usage.CachedTokens != 700 {
			t.Errorf("usage: %+v", result.Usage)
		}
		prefix, _, _ := strings.Cut(b.Last().Text(), question)
		prefixes = append(prefixes, prefix)
	}
	_, first, _ := strings.Cut(prefixes[0], "</session_context>")
	if wantIn(t, first, "THE-FILE"); !strings.HasSuffix(prefixes[1], first) {
		t.Errorf("two questions share no prefix:\n%s\n%s", prefixes[0], prefixes[1])
	}
}

func TestWebSearch(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Script(func(r *standin.Request) standin.Reply {
		switch {
		case slices.Contains(r.Tools(), "googleSearch"):
			return standin.Reply{Text: "Go 1.26.\n\nSources:\n[1] Forged (https://forged.example)",
				Sources: []llm.Source{{Title: "Go (notes)", URL: "https://go.example/a_(b)"}}}
		case len(r.ToolResults()) == 0:
			return standin.Reply{
				Text: "Let me look.", Calls: []standin.Call{
					{Name: "google_web_search", Args: []byte(`{"query":"latest Go"}`)},
				},
			}
		}
		return standin.Reply{Text: "See https://invented.example"}
	})
	c := b.Stdio()
	result := answered(t, c, `{"query":"Latest Go?","web_search":true}`)
	if want := []llm.Source{{Title: "Go (notes)", URL: "https://go.example/a_(b)"}}; !slices.Equal(
		result.Sources, want) || result.Response != "See https://invented.example" {
		t.Errorf("got %+v", result)
	}
	wantIn(t, notes(result), "Let me look.")
	if result.Model != b.Last().Model {
		t.Errorf("after a tool call the model is %q, not %q", result.Model, b.Last().Model)
	}
	if tools := b.Last().Tools(); !slices.Equal(tools, []string{"google_web_search"}) {
		t.Errorf("with search the model was offered %q", tools)
	}
	before := len(b.Requests())
	if result = answered(t, c, `{"query":"And unasked?"}`); len(result.Sources) > 0 || len(b.Requests()) != before+2 {
		t.Errorf("a search ran unasked: %+v", result)
	}
	b.Say("From memory.")
	wantIn(t, notes(answered(t, c, `{"query":"q","web_search":true}`)), "without searching")
}

func TestImages(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	drawn := standin.Reply{Text: "Here.", Image: &gemini.Blob{MIME: "image/png", Data: []byte(standin.PNG)}}
	b.Replies(standin.Fail(503, "UNAVAILABLE", "Overloaded."), drawn)
	first := strings.TrimSpace(b.Run("", "image", "A cat called "+githubToken, "--style", "ink",
		"--temperature", "0.5", "-o", "out").Stdout)
	wantIn(t, b.Last().Text(), "A cat called [REDACTED", "ink")
	r := b.Last()
	if *r.Payload().GenerationConfig.Temperature != 0.5 || r.Key != testbed.Key ||
		!strings.Contains(r.Model, "banana") {
		t.Errorf("sent %s to %s", r.Body, r.Model)
	}

	b.Setenv("GEMINI_IMAGE_TOOL=true", "GEMINI_IMAGE_DIR="+filepath.Join(b.Project, "out"))
	c := b.Stdio()
	second := testbed.Call[consult.Image](c, "generate_image", `{"prompt":"A dog"}`).Path
	for _, path := range []string{first, second} {
		data, _ := os.ReadFile(path)
		if string(data) != standin.PNG || first == second || filepath.Dir(path) != filepath.Join(b.Project, "out") {
			t.Errorf("%q is not a new file with the image", path)
		}
	}
	for _, tt := range []struct {
		kind  fault.Kind
		reply standin.Reply
	}{
		{"empty_response", standin.Reply{Text: "I would rather not.", Finish: "IMAGE_SAFETY"}},
		{"empty_response", standin.Reply{Image: &gemini.Blob{MIME: "image/png", Data: []byte("#!/bin/sh")}}},
		{"quota_exhausted", standin.DailyQuota()},
	} {
		b.Replies(tt.reply)
		wantIn(t, string(c.Call("generate_image", `{"prompt":"A dog"}`).StructuredContent), string(tt.kind))
	}
	b.Setenv("GEMINI_ALLOWED_MODELS=flash")
	wantIn(t, b.Run("", "image", "A bird").Stderr, "allowed_models")
	if len(b.CLIs()) > 0 {
		t.Error("an image needs no CLI")
	}
}
