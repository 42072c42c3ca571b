package mcpserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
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
	encoded := fit(consult.Result{
		Outcome:   consult.Outcome{Response: "start" + long + "end", Notes: many},
		FilesRead: many, Stored: true, ConsultationID: "c_1",
		Synthesis: &consult.Synthesis{Agreed: many, Recommendation: long},
	})
	answer := testbed.Decode[consult.Result](t, string(encoded))
	if utf8.RuneCount(encoded) > maxResult || !strings.Contains(answer.Notes[0], "history show c_1") ||
		!strings.HasPrefix(answer.Response, "start") || !strings.HasSuffix(answer.Response, "end") {
		t.Errorf("got %d characters, with the note %q", utf8.RuneCount(encoded), answer.Notes[0])
	}

	whole := &report.Report{}
	for i := range 600 {
		f := finding.Finding{Line: i, Severity: finding.High, Body: strings.Repeat("why ", 100)}
		whole.Findings = append(whole.Findings, f)
	}
	encoded = fit(reviewResult{"success", whole})
	short := testbed.Decode[report.Report](t, string(encoded))
	if len(encoded) > maxResult || len(short.Findings) < 40 || short.Findings[39].Line != 39 ||
		short.Findings[0].Body != whole.Findings[0].Body || !strings.Contains(short.Notes[0], "600 findings") {
		t.Errorf("got %d findings in %d bytes, with the notes %q", len(short.Findings), len(encoded), short.Notes)
	}
}

func TestOpenFindingsOutlastThoseThatDoNotCount(t *testing.T) {
	whole := &report.Report{}
	whole.Findings = slices.Repeat([]finding.Finding{{Severity: finding.High, Body: strings.Repeat("why ", 250)}}, 30)
	whole.Refuted, whole.Fixed = whole.Findings, whole.Findings
	short := testbed.Decode[report.Report](t, string(fit(reviewResult{"success", whole})))
	if len(short.Findings) != 30 || !strings.Contains(short.Notes[0], "30 refuted; 30 fixed") {
		t.Errorf("got %d open findings, with the notes %q", len(short.Findings), short.Notes)
	}
}

func TestAnyToolsResultSaysThatItWasCut(t *testing.T) {
	encoded := fit(status.Status{Models: slices.Repeat([]string{"a-model"}, maxResult), Notes: []string{"Another."}})
	notes := testbed.Decode[status.Status](t, string(encoded)).Notes
	if len(encoded) > maxResult || len(notes) != 2 || !strings.Contains(notes[0], "was cut") {
		t.Errorf("got %d bytes, with the notes %q", len(encoded), notes)
	}
}
