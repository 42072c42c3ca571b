package geminiapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// A fixture is an engine whose API gives the queued replies in turn, and then "Done.".
type fixture struct {
	Engine
	t *testing.T

	mu       sync.Mutex
	replies  []standin.Reply
	requests []*standin.Request
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	api, err := standin.Start(func(request *standin.Request) standin.Reply {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.requests = append(f.requests, request)
		if len(f.requests) > len(f.replies) {
			return standin.Reply{Text: "Done."}
		}
		return f.replies[len(f.requests)-1]
	})
	testbed.Must(t, err)
	environ := gemini.Environ{}.WithKey("key", api.URL)
	f.Client = &gemini.Client{Environ: environ, StateDir: t.TempDir()}
	t.Cleanup(func() { testbed.Must(t, errors.Join(f.Close(), api.Close())) })
	return f
}

// queue forgets the requests so far, and sets the next replies.
func (f *fixture) queue(replies ...standin.Reply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replies, f.requests = replies, nil
}

// sent checks the methods of the requests since queue, and returns the last request's URL and body.
func (f *fixture) sent(want string) string {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	var methods []string
	for _, request := range f.requests {
		methods = append(methods, strings.TrimSuffix(request.Method, "GenerateContent"))
	}
	if got := strings.Join(methods, " "); got != want {
		f.t.Fatalf("the requests were %q, want %q", got, want)
	}
	last := f.requests[len(f.requests)-1]
	return last.URL + " " + string(last.Body)
}

func (f *fixture) ask(spec llm.Spec, message llm.Message) llm.Reply {
	f.t.Helper()
	spec.System, spec.Budget = "Be brief.", llm.NewBudget(10, time.Minute, func() {})
	defer spec.Budget.Close()
	chat, err := f.Open(f.t.Context(), spec)
	testbed.Must(f.t, err)
	defer chat.Close()
	reply, err := chat.Send(f.t.Context(), message, func(llm.Event) {})
	testbed.Must(f.t, err)
	return reply
}

func raw(body string) standin.Reply { return standin.JSON(http.StatusOK, body) }

func wantIn(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%s is missing from %s", want, got)
		}
	}
}

var question = llm.Message{Texts: []string{"Why?"}}

// toolbox has a tool that returns its arguments, and fails for any other name.
type toolbox struct{}

func (toolbox) Tools() []llm.Tool {
	return []llm.Tool{{Name: "echo", Description: "Echoes.", Schema: json.RawMessage(`{"type":"object"}`)}}
}

func (toolbox) Call(_ context.Context, call llm.ToolCall) (string, error) {
	if call.Name != "echo" {
		return "", errors.New("no such tool")
	}
	return string(call.Args), nil
}

func TestAToolRoundReturnsTheModelsPartsAsTheyCame(t *testing.T) {
	const call = `{"functionCall":{"id":"c1","name":"echo","args":{"n":1}},"new":true,"thoughtSignature":"first"}`
	f := newFixture(t)
	f.queue(raw(`data: {"candidates":[{"content":{"parts":[{"text":"Hm.","thought":true},` + call + `]}}]}

data: {"candidates":[{"content":{"parts":[{"functionCall":{"name":"other"}}]}}]}

data: {"candidates":[{"content":{"parts":[{"text":"","thoughtSignature":"last"}]},"finishReason":"STOP"}]}
`))
	reply := f.ask(llm.Spec{Model: "flash", Effort: "low", Tools: toolbox{}}, question)
	if reply.Text != "Done." || reply.Engine != "api" || reply.Usage.APICalls != 2 {
		t.Errorf("got %+v", reply)
	}
	wantIn(t, f.sent("stream stream"),
		"/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
		`"parts":[`+call+`,{"functionCall":{"name":"other"},"thoughtSignature":"last"}]`,
		`{"id":"c1","name":"echo","response":{"output":"{\"n\":1}"}}`, `"response":{"error":"no such tool"}`,
		`"parametersJsonSchema":{"type":"object"}`, `"thinkingLevel":"LOW"`, "Be brief.")
}

func TestTheSpecSetsTheGenerationConfig(t *testing.T) {
	f := newFixture(t)
	for want, spec := range map[string]llm.Spec{
		`{"thinkingConfig":{"thinkingBudget":2048,"includeThoughts":true}}`: {Model: "gemini-2.5-flash", Effort: "low"},

		`{"temperature":0,"maxOutputTokens":9}`: {Model: "other", Temperature: new(0.0), MaxOutputTokens: 9},
	} {
		f.queue()
		f.ask(spec, question)
		wantIn(t, f.sent("stream"), `"generationConfig":`+want)
	}
}

func TestDrawing(t *testing.T) {
	f := newFixture(t)
	f.queue(standin.Reply{Image: &gemini.Blob{MIME: "image/png", Data: []byte(standin.PNG)}})
	reply := f.ask(llm.Spec{Model: "painter", Draw: true}, question)
	if len(reply.Images) != 1 || string(reply.Images[0].Data) != standin.PNG {
		t.Errorf("got %+v", reply)
	}
	wantIn(t, f.sent("generateContent"), `"responseModalities":["TEXT","IMAGE"]`)
}

func TestASearchOnASpentQuotaAnswersWithoutIt(t *testing.T) {
	f := newFixture(t)
	from := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	spec := llm.Spec{Model: "flash", Search: true, SearchFrom: from, SearchBefore: from.AddDate(0, 1, 0)}
	f.ask(spec, question)
	wantIn(t, f.sent("stream"), "on or after 2026-01-01",
		`"timeRangeFilter":{"startTime":"2026-01-01T00:00:00Z","endTime":"2026-02-01T00:00:00Z"}`)

	f.queue(standin.DailyQuota())
	wantIn(t, strings.Join(f.ask(spec, question).Notes, " "), "failed")
	if last := f.sent("stream stream"); strings.Contains(last, "googleSearch") || !strings.Contains(last, noSearch) {
		t.Errorf("the second request was %s", last)
	}
}

func TestTheLifeOfACache(t *testing.T) {
	f := newFixture(t)
	made, deleted := raw(`{"name":"cachedContents/one"}`), raw(`{}`)
	ask := func(files string, ttl time.Duration, replies ...standin.Reply) (notes string) {
		f.queue(replies...)
		message := llm.Message{Texts: []string{files, "Why?"}, Files: files}
		return strings.Join(f.ask(llm.Spec{Model: "flash", CacheThread: "p/t", CacheTTL: ttl}, message).Notes, " ")
	}
	ask("first", time.Hour, made)
	f.sent("POST stream")
	ask("first", 0)
	wantIn(t, f.sent("stream"),
		`"cachedContent":"cachedContents/one","contents":[{"role":"user","parts":[{"text":"Why?"}]}]`)

	wantIn(t, ask("second", 0, deleted), "have changed")
	wantIn(t, f.sent("DELETE stream"), "second")

	wantIn(t, ask("second", time.Hour, made, standin.Fail(403, "DENIED", "CachedContent not found")), "was gone")
	wantIn(t, f.sent("POST stream stream"), "second")

	notes := ask("second", time.Hour, standin.Fail(404, "NOT_FOUND", "This model has no caches."))
	wantIn(t, notes, "Nothing was cached for gemini-3.8-flash: This model has no caches.")
	if f.Caches("p/t") {
		t.Error("a cache is still recorded")
	}

	ask("third", time.Hour, made)
	f.queue(standin.Fail(500, "INTERNAL", "Oops."), raw("<html>Sign in to this network.</html>"), deleted)
	for range 2 {
		if err := f.DeleteCaches(t.Context(), "p"); err == nil || !f.Caches("p/t") {
			t.Errorf("a failed deletion gave %v, and must keep the record", err)
		}
	}
	if err := f.DeleteCaches(t.Context(), "p"); err != nil || f.Caches("p/t") {
		t.Errorf("the second deletion gave %v, and must remove the record", err)
	}
	wantIn(t, f.sent("DELETE DELETE DELETE"), "/v1beta/cachedContents/one")
}

func TestACacheThatCannotBeRecordedIsDeleted(t *testing.T) {
	f := newFixture(t)
	ask := func() llm.Reply {
		f.queue(raw(`{"name":"cachedContents/one"}`), raw(`{"candidates":[{"content":{"parts":[{"text":"A"}]}}]}`))
		message := llm.Message{Texts: []string{"files", "Why?"}, Files: "files"}
		return f.ask(llm.Spec{Model: "flash", CacheThread: "t", CacheTTL: time.Hour}, message)
	}
	ask()
	for _, r := range f.records("t") { // a folder in the record's place makes the next write fail
		testbed.Must(t, errors.Join(os.Remove(r.file), os.Mkdir(r.file, 0o700)))
	}
	wantIn(t, strings.Join(ask().Notes, " "), "Nothing was cached")
	wantIn(t, f.sent("POST DELETE stream"), "files")
}

func TestASignInCannotCallTheAPI(t *testing.T) {
	engine := Engine{Client: &gemini.Client{Environ: gemini.Environ{"CLOUD_SHELL=true"}}}
	if info, err := engine.Info(t.Context()); !fault.Is(err, fault.NoCredential) || info.Credential.Kind != "sign_in" {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestACacheWithoutANameIsNotUsed(t *testing.T) {
	f := newFixture(t)
	f.queue(raw(`{}`))
	message := llm.Message{Texts: []string{"files", "Why?"}, Files: "files"}
	reply := f.ask(llm.Spec{Model: "flash", CacheThread: "t", CacheTTL: time.Hour}, message)
	wantIn(t, strings.Join(reply.Notes, " "), "Nothing was cached")
	wantIn(t, f.sent("POST stream"), "files")
	if records := f.records("t"); len(records) > 0 {
		t.Errorf("recorded %+v", records)
	}
}
