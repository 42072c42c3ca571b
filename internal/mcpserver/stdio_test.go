package mcpserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
)

func throughFilter(t *testing.T, input string) (passed, answered string) {
	t.Helper()
	var in, out bytes.Buffer
	filter := &stdioFilter{out: &out, cancelled: map[string]bool{}}
	if err := filter.copyRequests(&in, strings.NewReader(input)); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return in.String(), out.String()
}

func TestARefusalFindsItsRequest(t *testing.T) {
	const next = `{"id":9}` + "\n"
	huge := `"params":{"id":666,"text":"` + strings.Repeat("x", consult.MaxMessage) + `","more":{"id":667}}`
	for want, line := range map[string]string{
		`"id":7,`:     `{"jsonrpc":"2.0","id":7,` + huge + `}`,
		`"id":"last"`: `{` + huge + `,"jsonrpc":"2.0","id":"last"}`,
		`"id":8,`:     `{"id":8,"params":{"text":oops}}`,
		`"id":5,`:     `{"id":5,"params":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
		`"id":null`:   `{` + huge + `}`,
	} {
		passed, answered := throughFilter(t, line+"\r\n\n"+next)
		if passed != next || !strings.Contains(answered, want) {
			t.Errorf("passed %.100q and answered %q, want %s", passed, answered, want)
		}
	}
}

func FuzzEachLineIsPassedOrRefused(f *testing.F) {
	f.Add(`{"id":1,"params":{"arguments":{"query":"a \"quoted\" \ud83d"}}}`)
	f.Add(`{"id":"a","params":`)
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "\n") || strings.TrimSpace(line) == "" {
			return
		}
		passed, answered := throughFilter(t, line)
		whole := passed == line && answered == ""
		refused := passed == "" && json.Valid([]byte(answered))
		if !whole && !refused {
			t.Errorf("passed %q and answered %q", passed, answered)
		}
	})
}

func TestEveryResultFits(t *testing.T) {
	long := strings.Repeat("\"語\x01", maxResult)
	many := strings.Split(strings.Repeat(long[:100]+"|", 500), "|")
	result := consultationResult{
		consult.Result{
			Response: long, FilesRead: many, Synthesis: &consult.Synthesis{Agreed: many, Recommendation: long},
		},
	}
	if fitted := result.fit().(consultationResult); fitted.excess() > 0 || fitted.Response == "" ||
		len(result.Synthesis.Agreed) != len(many) {
		t.Errorf("%d characters too many", fitted.excess())
	}
}
