//go:build servers

package e2e

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestRealLlamaServer(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("a.txt", "a line\n")
	b.Write("shot.png", windowPNG)
	b.Setenv("GEMINI_PROVIDERS=custom", "GEMINI_MODEL=custom:tiny", "CUSTOM_API_URL="+startLlama(b)+"/v1",
		"CUSTOM_API_KEY="+providerKey, "GEMINI_TEMPERATURE=0", "GEMINI_INCLUDE_HISTORY=false")
	c := b.Stdio()
	const question = `{"query":"Is it sound?","comparison_mode":false}`

	result := answered(t, c, question)
	if result.Response != tinyAnswer || result.Finish != "complete" ||
		result.Usage.InputTokens < 500 || len(result.Notes) > 0 {
		t.Errorf("the answer is %+v", result)
	}
	status := testbed.Decode[status.Status](t, b.Run("", "status", "--json").Stdout)
	if status.Status != "ready" || !slices.Contains(status.Models, "custom:tiny") {
		t.Errorf("the status is %+v", status)
	}
	refused(t, c, `{"query":"`+strings.Repeat("Is it sound? ", 1000)+`"}`, fault.TooLarge)
	refused(t, c, `{"query":"q","files":["shot.png"]}`, fault.Rejected)

	b.Setenv("GEMINI_MAX_OUTPUT_TOKENS=2")
	if result := answered(t, b.Stdio(), question); result.Response != tinyAnswer[:2] || result.Finish != "cut" {
		t.Errorf("the cut answer is %+v", result)
	}
	b.Setenv("CUSTOM_API_KEY=another-dummy-key")
	refused(t, b.Stdio(), question, fault.BadCredential)
}

// TestRealOllama runs Ollama with its default context of 4,096 tokens, and a model that can have 16,384.
// The model's tokens are bytes, so the count of tokens shows that the whole prompt was read.
func TestRealOllama(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	ollama := startOllama(b)
	b.Git("init", "-q")
	const line = "var total = price + tax // with the tax\n"
	b.Write("large.go", strings.Repeat(line, 120))
	b.Setenv("GEMINI_PROVIDERS=ollama,custom", "GEMINI_MODEL=ollama:tiny", "OLLAMA_HOST="+ollama,
		"CUSTOM_API_URL="+ollama+"/v1", "GEMINI_TEMPERATURE=0", "GEMINI_INCLUDE_HISTORY=false")
	c := b.Stdio()

	// The model calls no tools, so a proxy answers the first request for it. Ollama gets the second.
	var lastRequest atomic.Pointer[[]byte]
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !bytes.Contains(body, []byte(`"role":"tool"`)) {
			fmt.Fprint(w, `{"done":true,"done_reason":"stop","message":{"role":"assistant","content":"",
				"tool_calls":[{"function":{"name":"read_file","arguments":{"path":"large.go"}}}]}}`)
			return
		}
		lastRequest.Store(&body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		target, _ := url.Parse(ollama)
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	b.Setenv("OLLAMA_HOST=" + proxy.URL)
	result := answered(t, b.Stdio(), `{"query":"Is the tax added twice?","comparison_mode":false}`)
	if result.Response != tinyAnswer || result.Finish != "complete" || result.Usage.InputTokens < 120*len(line) {
		t.Errorf("the answer is %+v", result)
	}
	sent := string(*lastRequest.Load())
	wantIn(t, renderedPrompt(t, ollama, sent), "Is the tax added twice?", line)
	withDefaults := regexp.MustCompile(`"truncate":false,|"num_ctx":\d+,`).ReplaceAllString(sent, "")
	wantNotIn(t, renderedPrompt(t, ollama, withDefaults), "Is the tax added twice?")

	b.Setenv("OLLAMA_HOST=" + ollama)
	b.Write("huge.go", strings.Repeat(line, 2000))
	refused(t, c, `{"query":"q","files":["huge.go"]}`, fault.TooLarge)
	// Ollama's copy of the chat API cuts the prompt without a word.
	result = refused(t, c, `{"query":"q","files":["huge.go"],"model":"custom:tiny"}`, fault.TooLarge)
	wantIn(t, result.Error.Message, "has cut the prompt")
	if out := b.Run("", "review", "--format", "json"); out.Code == 0 || !strings.Contains(out.Stdout, "too_large") {
		t.Errorf("the review gave %+v", out)
	}
	refused(t, c, `{"query":"q","model":"ollama:absent"}`, fault.UnknownModel)
	wantIn(t, b.Run("", "status", "--json").Stdout, "ollama:tiny:latest")
}

// renderedPrompt returns the text that Ollama would give the model for a request.
func renderedPrompt(t *testing.T, ollama, request string) string {
	request = strings.Replace(request, "{", `{"_debug_render_only":true,`, 1)
	response, err := http.Post(ollama+"/api/chat", "application/json", strings.NewReader(request))
	testbed.Must(t, err)
	defer response.Body.Close()
	var answer struct {
		Debug struct {
			Prompt string `json:"rendered_template"`
		} `json:"_debug_info"`
	}
	testbed.Must(t, json.NewDecoder(response.Body).Decode(&answer))
	wantIn(t, answer.Debug.Prompt, "with the tax")
	return answer.Debug.Prompt
}

// startLlama returns the address of a llama-server with the tiny model.
func startLlama(b *testbed.Bed) string {
	program, port := filepath.Join(conda(b.T, "llama", "llama.cpp=*=cpu*"), "llama-server"), freePort(b.T)
	server := exec.CommandContext(b.T.Context(), program,
		"--model", b.Write(filepath.Join(b.Temp, "tiny.gguf"), string(tinyModel())), "--alias", "tiny",
		"--chat-template", "chatml", "--host", "127.0.0.1", "--port", port, "--api-key", providerKey,
		"--ctx-size", "8192", "--parallel", "1", "--threads", "1")
	server.Env = []string{"HOME=" + b.Home}
	startModelServer(b.T, server, "http://127.0.0.1:"+port+"/health")
	return "http://127.0.0.1:" + port
}

// startOllama returns the address of an Ollama with the tiny model.
func startOllama(b *testbed.Bed) string {
	program := filepath.Join(conda(b.T, "ollama", "ollama=*=cpu*"), "ollama")
	address := "http://127.0.0.1:" + freePort(b.T)
	server := exec.CommandContext(b.T.Context(), program, "serve")
	server.Env = []string{"HOME=" + b.Home, "OLLAMA_HOST=" + address, "OLLAMA_NO_CLOUD=1"}
	startModelServer(b.T, server, address)

	// Ollama offers tools to a model whose template mentions them.
	modelfile := b.Write(filepath.Join(b.Temp, "Modelfile"),
		"FROM "+b.Write(filepath.Join(b.Temp, "tiny.gguf"), string(tinyModel()))+`
PARAMETER num_thread 1
PARAMETER repeat_penalty 1
TEMPLATE """{{ .Tools }}{{ range .Messages }}<{{ .Role }}>{{ .Content }}{{ .ToolCalls }}{{ end }}<assistant>"""`)
	create := exec.Command(program, "create", "tiny", "--file", modelfile)
	create.Env = server.Env
	if output, err := create.CombinedOutput(); err != nil {
		b.T.Fatalf("ollama create: %v\n%s", err, output)
	}
	return address
}

func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// startModelServer runs a server until the test ends, and returns when the address health answers.
func startModelServer(t testing.TB, server *exec.Cmd, health string) {
	var log bytes.Buffer
	server.Stderr, server.WaitDelay = &log, 10*time.Second
	server.Cancel = func() error { return server.Process.Signal(os.Interrupt) } // Ollama then ends its runners
	testbed.Must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait()
		if t.Failed() {
			t.Log(log.String())
		}
	})
	testbed.Eventually(t, "the server is ready", func() bool {
		response, err := http.Get(health)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// tinyAnswer is what the tiny model says to everything. No letter comes twice.
const tinyAnswer = "Sure."

// tinyModel is a GGUF file of a llama whose tokens are bytes. Its one block adds
// nothing, so each token depends on the last alone, and the weights spell tinyAnswer.
func tinyModel() []byte {
	const width, endToken, firstByte, vocabulary = 32, 2, 3, 259
	tokens, types := []string{"<unk>", "<s>", "</s>"}, []int32{2, 3, 3}
	for b := range 256 {
		tokens, types = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(types, 6)
	}
	// Dimension i means that i letters have been said.
	embedding, output := make([]float32, vocabulary*width), make([]float32, vocabulary*width)
	for token := range vocabulary {
		said := strings.IndexRune(tinyAnswer, rune(token-firstByte)) + 1
		embedding[token*width+said] = 1
		if said > 0 {
			output[token*width+said-1] = 10
		}
	}
	output[endToken*width+len(tinyAnswer)] = 10

	var g gguf
	g.set("general.architecture", ggufString, "llama")
	for key, value := range map[string]uint32{
		"context_length": 16384, "embedding_length": width, "block_count": 1, "feed_forward_length": width,
		"attention.head_count": 1,
	} {
		g.set("llama."+key, ggufUint32, value)
	}
	g.set("llama.attention.layer_norm_rms_epsilon", ggufFloat32, float32(1e-5))
	g.set("tokenizer.ggml.model", ggufString, "llama")
	g.set("tokenizer.ggml.tokens", ggufArray, ggufString, uint64(vocabulary), tokens)
	g.set("tokenizer.ggml.token_type", ggufArray, ggufInt32, uint64(vocabulary), types)
	g.tensor("token_embd", embedding, width, vocabulary)
	g.tensor("output", output, width, vocabulary)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		g.tensor(name, slices.Repeat([]float32{1}, width), width)
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		g.tensor("blk.0."+name, make([]float32, width*width), width, width)
	}
	return g.file()
}

// The types of GGUF's metadata.
const (
	ggufUint32  uint32 = 4
	ggufInt32   uint32 = 5
	ggufFloat32 uint32 = 6
	ggufString  uint32 = 8
	ggufArray   uint32 = 9
)

// A gguf gathers the sections of a file in version 3 of that format.
type gguf struct {
	keys, tensors         uint64
	metadata, index, data []byte
}

func (g *gguf) set(key string, typeAndValue ...any) {
	g.keys++
	g.metadata = appendGGUF(appendGGUF(g.metadata, key), typeAndValue...)
}

func (g *gguf) tensor(name string, weights []float32, shape ...uint64) {
	const float32Type = uint32(0)
	g.tensors++
	g.index = appendGGUF(g.index, name+".weight", uint32(len(shape)), shape, float32Type, uint64(len(g.data)))
	g.data = appendGGUF(g.data, weights)
}

func (g *gguf) file() []byte {
	const alignment = 32
	head := appendGGUF([]byte("GGUF"), uint32(3), g.tensors, g.keys, g.metadata, g.index)
	return slices.Concat(head, make([]byte, (alignment-len(head)%alignment)%alignment), g.data)
}

func appendGGUF(to []byte, values ...any) []byte {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			to = appendGGUF(to, uint64(len(value)), []byte(value))
		case []string:
			for _, item := range value {
				to = appendGGUF(to, item)
			}
		default:
			to, _ = binary.Append(to, binary.LittleEndian, value) // each has a fixed size
		}
	}
	return to
}
