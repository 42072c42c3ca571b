package window

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/redact"
)

const (
	listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	readA     = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_file","arguments":{"path":"a.txt"}}}`
)

func send(t testing.TB, method, url, bearer, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+bearer)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func TestATokenServesOneVisit(t *testing.T) {
	s := NewServer()
	defer s.Close()
	url, mine, err := s.Admit()
	must(t, err)
	_, theirs, err := s.Admit()
	must(t, err)
	post := func(bearer, body string) string {
		_, text := send(t, http.MethodPost, url, bearer, body)
		return text
	}

	equal(t, s.Listed(mine), false)
	contains(t, post(mine, listTools), ToolNames()...)
	equal(t, s.Listed(mine), true)
	equal(t, s.Listed(theirs), false)
	contains(t, post(mine, readA), "not open", `"isError":true`)

	progress := make(chan string, 1)
	s.Bind(mine, Folder(files{"a.txt": "mine"}.folder(t), redact.New()).Visit(func(text string) { progress <- text }))
	s.Bind(theirs, visit(files{"a.txt": "theirs"}.folder(t)))
	contains(t, post(mine, readA), "1| mine")
	equal(t, <-progress, "Reading a.txt")
	contains(t, post(theirs, strings.Replace(readA, `"a.txt"`, "7", 1)), `"isError":true`)

	s.Revoke(mine)
	for _, bearer := range []string{mine, "", "wrong"} {
		status, _ := send(t, http.MethodPost, url, bearer, readA)
		equal(t, status, http.StatusForbidden)
	}
	contains(t, post(theirs, readA), "1| theirs")
	status, _ := send(t, http.MethodGet, url, theirs, "")
	equal(t, status, http.StatusMethodNotAllowed)

	must(t, s.Close())
	if _, _, err := s.Admit(); err == nil {
		t.Error("a closed server admitted a token")
	}
}

func TestToolsAreCheapToDescribe(t *testing.T) {
	size := 0
	for i, tool := range tools() {
		equal(t, tool.Tool.Name, ToolNames()[i])
		schema, err := json.Marshal(tool.Tool.InputSchema)
		must(t, err)
		size += len(tool.Tool.Name) + len(tool.Tool.Description) + len(schema)
	}
	if size > 1000 {
		t.Errorf("the tools add %d bytes to every request", size)
	}
}
