package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"
)

func throughGate(t *testing.T, s *Server, input string) (passed, answered string) {
	t.Helper()
	var out bytes.Buffer
	data, err := io.ReadAll(&gate{server: s, lines: bufio.NewReader(strings.NewReader(input)), out: &out})
	if err != nil {
		t.Fatal(err)
	}
	return string(data), out.String()
}

func TestARefusalFindsItsRequest(t *testing.T) {
	const next = `{"id":9}` + "\n"
	huge := `"params":{"id":666,"text":"` + strings.Repeat("x", maxMessage) + `","more":{"id":667}}`
	for want, line := range map[string]string{
		`"id":7,`:     `{"jsonrpc":"2.0","id":7,` + huge + `}`,
		`"id":"last"`: `{` + huge + `,"jsonrpc":"2.0","id":"last"}`,
		`"id":null`:   `{` + huge + `}`,
	} {
		if passed, answered := throughGate(t, &Server{}, line+"\r\n\n"+next); passed != next || !strings.Contains(answered, want) {
			t.Errorf("passed %.100q and answered %q, want %s", passed, answered, want)
		}
	}
}

func FuzzLargeCallsArriveWhole(f *testing.F) {
	f.Add("a \"quoted\" \\ \n é \u2028", "token")
	f.Fuzz(func(t *testing.T, query, token string) {
		query = strings.ToValidUTF8(query, "?") + strings.Repeat(" ", smallMessage)
		token = strings.ToValidUTF8(token, "?")
		line := `{"method":"tools/call","params":{"arguments":` + string(encode(consult.Request{Query: query})) +
			`,"name":"n","_meta":{"progressToken":` + string(encode(token)) + `}},"id":1}`
		s := &Server{}
		passed, _ := throughGate(t, s, line)
		var (
			call mcp.CallToolRequest
			got  consult.Request
		)
		if err := json.Unmarshal([]byte(passed), &call); err != nil || call.Params.Name != "n" || call.Params.Meta.ProgressToken != token {
			t.Fatalf("passed %q: %v", passed, err)
		}
		if fault := decode(s.arguments(call), &got, mcp.Tool{}); fault != nil || got.Query != query {
			t.Errorf("got %.100q, %v", got.Query, fault)
		}
	})
}

func TestEveryResultFits(t *testing.T) {
	long := strings.Repeat("\"語\x01", maxResult)
	many := strings.Split(strings.Repeat(long[:100]+"|", 500), "|")
	result := consultation{consult.Result{Response: long, FilesRead: many, Synthesis: &consult.Synthesis{Agreed: many, Recommendation: long}}}
	if fitted := result.fit().(consultation); fitted.excess() > 0 || fitted.Response == "" || len(result.Synthesis.Agreed) != len(many) {
		t.Errorf("%d characters too many", fitted.excess())
	}
}
