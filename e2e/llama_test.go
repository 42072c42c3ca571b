//go:build servers

package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestRealLlamaServer(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("a.txt", "a line\n")
	b.Write("shot.png", windowPNG)
	b.Setenv("GEMINI_PROVIDERS=custom", "GEMINI_MODEL=custom:tiny", "CUSTOM_API_URL="+startLlama(b)+"/v1", "CUSTOM_API_KEY="+providerKey,
		"GEMINI_TEMPERATURE=0", "GEMINI_INCLUDE_HISTORY=false")
	c := b.Stdio()
	const question = `{"query":"Is it sound?","comparison_mode":false}`

	result := answered(t, c, question)
	if result.Response != tinyAnswer || result.Finish != "complete" || result.Usage.InputTokens < 500 || len(result.Notes) > 0 {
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

// startLlama returns the address of a server of the tiny model.
func startLlama(b *testbed.Bed) string {
	t := b.T
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	testbed.Must(t, listener.Close())
	server := exec.CommandContext(t.Context(), filepath.Join(testbed.Conda(t, "llama", "llama.cpp=*=cpu*"), "llama-server"),
		"--model", b.Write(filepath.Join(b.Temp, "tiny.gguf"), string(tinyModel())), "--alias", "tiny", "--chat-template", "chatml",
		"--host", "127.0.0.1", "--port", port, "--api-key", providerKey, "--ctx-size", "8192", "--parallel", "1", "--threads", "1")
	var log bytes.Buffer
	server.Env, server.Stderr = []string{"HOME=" + b.Home}, &log
	testbed.Must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait() // the test's end has killed it
		if t.Failed() {
			t.Log(log.String())
		}
	})
	address := "http://127.0.0.1:" + port
	testbed.Eventually(t, "llama-server is ready", func() bool {
		response, err := http.Get(address + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return address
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
		"context_length": 8192, "embedding_length": width, "block_count": 1, "feed_forward_length": width, "attention.head_count": 1,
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
