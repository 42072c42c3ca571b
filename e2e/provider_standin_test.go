package e2e

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// startProvider serves the bed's script in the chat API, the Responses API and Ollama's API, and returns the address.
// The script sees each request, and answers it, in Gemini's form. It shares no types with the engine that it tests.
func startProvider(b *testbed.Bed) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var written providerRequest
		_ = json.Unmarshal(body, &written) // the script then sees an empty request
		request := &standin.Request{
			Model: written.Model, Method: r.Method, URL: r.Host + r.RequestURI, Header: r.Header,
			Key:  strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
			Body: []byte(testbed.JSON(written.payload())),
		}
		request.Payload() // decodes the body once, so that the real one can take its place
		request.Body = body
		reply, api := b.Answer(request), path.Base(r.URL.Path)
		if complaint := written.complaint(api); complaint != "" {
			reply = standin.Fail(http.StatusBadRequest, "", complaint)
		}
		if llm.Sleep(r.Context(), reply.Delay) != nil {
			return
		}
		if reply.Raw != nil {
			w.Header().Set("Content-Type", reply.Raw.ContentType)
			w.WriteHeader(reply.Raw.Status)
			fmt.Fprint(w, reply.Raw.Body)
			return
		}
		reply.Text += strings.Join(reply.Pieces, "")
		stream := providerStream{w, reply, len(body) / 4}
		switch api {
		case "completions":
			stream.chat()
		case "responses":
			stream.responses()
		case "chat":
			stream.ollama()
		default:
			fmt.Fprint(w, `{"data":[{"id":"small"}]}`)
		}
	}))
	b.T.Cleanup(server.Close)
	return server.URL
}

// A providerRequest has the fields of all three APIs.
type providerRequest struct {
	Model           string
	Messages, Input []providerItem
	Tools           []struct {
		Name     string
		Function struct{ Name string }
	}
	Effort          string `json:"reasoning_effort"`
	Reasoning       struct{ Effort string }
	Think           string
	Store, Truncate *bool
	Include         []string
}

type providerItem struct {
	Type, Role, Output string
	Content            json.RawMessage
	Images             [][]byte
	Encrypted          string `json:"encrypted_content"`
}

// complaint says why a request would lose data on the real API, or returns "".
func (r providerRequest) complaint(api string) string {
	if api == "chat" && (r.Truncate == nil || *r.Truncate) {
		return "the prompt could be cut"
	}
	if api == "responses" && (r.Store == nil || *r.Store || len(r.Include) == 0) {
		return "the response would be stored, or its thoughts lost"
	}
	reasoned := false
	for _, item := range r.Input {
		reasoned = reasoned || item.Encrypted != ""
		if item.Type == "function_call" && !reasoned {
			return "a function_call was provided without the item before it"
		}
	}
	return ""
}

func (r providerRequest) payload() (payload standin.Payload) {
	level := cmp.Or(r.Effort, r.Reasoning.Effort, r.Think)
	payload.GenerationConfig.ThinkingConfig.ThinkingLevel = strings.ToUpper(level)
	var declared []string
	for _, tool := range r.Tools {
		declared = append(declared, fmt.Sprintf(`{"name":%q}`, cmp.Or(tool.Name, tool.Function.Name)))
	}
	_ = json.Unmarshal([]byte(`[{"functionDeclarations":[`+strings.Join(declared, ",")+`]}]`), &payload.Tools)
	for _, item := range append(r.Messages, r.Input...) {
		content := gemini.Content{Role: item.Role, Parts: item.parts()}
		if item.Role == "system" {
			payload.SystemInstruction = content
		} else {
			payload.Contents = append(payload.Contents, content)
		}
	}
	return payload
}

func (item providerItem) parts() []gemini.Part {
	var text string
	var list []struct {
		Text  string
		Image json.RawMessage `json:"image_url"` // an address, or an object that holds one
	}
	if json.Unmarshal(item.Content, &text) != nil {
		_ = json.Unmarshal(item.Content, &list) // some items have no content
	}
	if item.Role == "tool" || item.Type == "function_call_output" {
		result := &gemini.Function{}
		result.Response = map[string]string{"output": text + item.Output}
		return []gemini.Part{{FunctionResponse: result}}
	}
	parts := []gemini.Part{{Text: text}}
	for _, part := range list {
		parts = append(parts, gemini.Part{Text: part.Text})
		if _, encoded, ok := strings.Cut(string(part.Image), ";base64,"); ok {
			data, _ := base64.StdEncoding.DecodeString(strings.TrimRight(encoded, `"}`))
			item.Images = append(item.Images, data)
		}
	}
	for _, data := range item.Images {
		image := &gemini.Blob{MIME: http.DetectContentType(data), Data: data}
		parts = append(parts, gemini.Part{InlineData: image})
	}
	return parts
}

// A providerStream writes a reply. Each turn has an unknown_field, which a client must send back.
type providerStream struct {
	w           http.ResponseWriter
	reply       standin.Reply
	inputTokens int
}

// send writes a line, with each value encoded as JSON.
func (s providerStream) send(format string, values ...any) {
	for i, value := range values {
		values[i] = testbed.JSON(value)
	}
	fmt.Fprintf(s.w, format+"\n\n", values...)
}

// finish returns the API's word for how the reply ends, or drops the connection if the reply says so.
func (s providerStream) finish(whole, cut string) string {
	if s.reply.Cut {
		_ = http.NewResponseController(s.w).Flush()
		panic(http.ErrAbortHandler)
	}
	return cmp.Or(map[string]string{"MAX_TOKENS": cut, "SAFETY": "content_filter"}[s.reply.Finish], whole)
}

func (s providerStream) chat() {
	s.send(`data: {"choices":[{"delta":{"reasoning_content":%s,"unknown_field":"kept"}}]}`, s.reply.Thought)
	s.send(`data: {"choices":[{"delta":{"content":%s}}]}`, s.reply.Text)
	for i, call := range s.reply.Calls {
		s.send(`data: {"choices":[{"delta":{"tool_calls":[{"index":%s,"id":%s,`+
			`"function":{"name":%s,"arguments":%s}}]}}]}`, i, fmt.Sprint("call_", i), call.Name, string(call.Args))
	}
	s.send(`data: {"choices":[{"delta":{},"finish_reason":%s}],"usage":{"prompt_tokens":%s,"completion_tokens":9}}`,
		s.finish("stop", "length"), s.inputTokens)
	s.send("data: [DONE]")
}

func (s providerStream) responses() {
	s.send("event: response.created\n" +
		`data: {"type":"response.created","response":{"status":"in_progress","error":null,"output":[]}}`)
	s.send(`data: {"type":"response.output_text.delta","delta":%s}`, s.reply.Text)
	items := `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"sealed","unknown_field":"kept"},` +
		`{"type":"message","role":"assistant","content":[{"type":"output_text","text":` +
		testbed.JSON(s.reply.Text) + `}]}`
	for i, call := range s.reply.Calls {
		items += fmt.Sprintf(`,{"type":"function_call","call_id":"call_%d","name":%q,"arguments":%s}`,
			i, call.Name, testbed.JSON(string(call.Args)))
	}
	status, details := "completed", "null"
	if reason := s.finish("", "max_output_tokens"); reason != "" {
		status, details = "incomplete", `{"reason":"`+reason+`"}`
	}
	s.send(`data: {"type":%s,"response":{"status":%s,"incomplete_details":%s,"output":%s,"usage":{"input_tokens":%s}}}`,
		"response."+status, status, json.RawMessage(details), json.RawMessage("["+items+"]"), s.inputTokens)
}

func (s providerStream) ollama() {
	s.send(`{"message":{"role":"assistant","content":"","thinking":%s,"unknown_field":"kept"}}`, s.reply.Thought)
	s.send(`{"message":{"role":"assistant","content":%s}}`, s.reply.Text)
	for i, call := range s.reply.Calls {
		s.send(`{"message":{"role":"assistant","tool_calls":[{"function":{"index":%s,"name":%s,"arguments":%s}}]}}`,
			i, call.Name, call.Args)
	}
	s.send(`{"message":{"role":"assistant","content":""},"done":true,"done_reason":%s,"prompt_eval_count":%s}`,
		s.finish("stop", "length"), s.inputTokens)
}
