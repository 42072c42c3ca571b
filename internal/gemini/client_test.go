package gemini

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// A wire answers each request with the next of its responses, and repeats the
// last. A response is "STATUS BODY"; status 0 drops the connection after the body.
type wire struct {
	responses []string
	bodies    []string
}

func (w *wire) RoundTrip(request *http.Request) (*http.Response, error) {
	sent, _ := io.ReadAll(request.Body)
	w.bodies = append(w.bodies, string(sent))
	code, body, _ := strings.Cut(w.responses[min(len(w.bodies), len(w.responses))-1], " ")
	response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}
	if code == "0" {
		response.Body = io.NopCloser(io.MultiReader(strings.NewReader(body), iotest.ErrReader(io.ErrUnexpectedEOF)))
		return response, nil
	}
	_, err := fmt.Sscan(code, &response.StatusCode)
	return response, err
}

// session returns a session that has begun, with 100 s and 30 calls to spend.
func (w *wire) session(t *testing.T, route Route) *Session {
	budget := llm.NewBudget(30, 100*time.Second, func() {})
	t.Cleanup(budget.Close)
	// An empty TLSNextProto stops HTTP/2 from claiming the scheme https.
	pool := &http.Transport{TLSNextProto: map[string]func(string, *tls.Conn) http.RoundTripper{}}
	for _, scheme := range []string{"", "http", "https"} {
		pool.RegisterProtocol(scheme, w)
	}
	connection := &Connection{Route: route, pool: pool, limiter: transport.NewLimiter("", "")}
	s := connection.Session(llm.Spec{Budget: budget})
	s.Begin(llm.Message{}, func(llm.Event) {})
	return s
}

func generate(t *testing.T, s *Session, body string) (Response, error) {
	return s.Generate(t.Context(), Request{Resource: "models/asked:streamGenerateContent", Body: []byte(body)})
}

// send makes one turn in a new session.
func (w *wire) send(t *testing.T, route Route) (llm.Reply, error) {
	s := w.session(t, route)
	_, _ = generate(t, s, `{"contents":[],"other":1}`) // End returns the error too
	return s.End()
}

func event(parts, rest string) string {
	return `data: {"candidates":[{"content":{"parts":[` + parts + `]}` + rest +
		`}],"usageMetadata":{"promptTokenCount":10},"modelVersion":"real"}` + "\r\n\r\n"
}

func ends(reason string) string { return `,"finishReason":"` + reason + `"` }

func apiError(code int, message, details string) string {
	return fmt.Sprintf(`%d {"error":{"code":%[1]d,"message":%q,"details":[%s]}}`, code, message, details)
}

func quota(id, value, wait string) string {
	return apiError(429, "Over the quota.",
		fmt.Sprintf(`{"violations":[{"quotaId":%q,"quotaValue":%q}]},{"retryDelay":%q}`, id, value, wait))
}

func TestEveryWayThatATurnEnds(t *testing.T) {
	const half, thought = `{"text":"Half"}`, `{"text":"Hm","thought":true}`
	whole := "200 " + event(half, "") + event(`{"text":" and half."}`, ends("STOP"))
	broken := "{\n\"error\": {\"code\": 503, \"message\": \"Busy.\"}\n}\n"
	for name, tt := range map[string]struct {
		responses []string
		want      string // calls, finish, text or kind
		mentions  string
	}{
		"whole": {[]string{whole}, "1 complete Half and half.", ""},
		"not streamed": {[]string{`200 [{"candidates":[{"content":{"parts":[` + half + `]},"finishReason":"STOP"}]}]`},
			"1 complete Half", ""},
		"out of tokens": {[]string{"200 " + event(half, ends("MAX_TOKENS"))}, "1 cut Half", "MAX_TOKENS"},
		"just ends":     {[]string{"200 " + event(half, "")}, "1 cut Half", "no reason"},
		"filtered midway": {[]string{"200 " + event(half, ends("STOP")) + event("", ends("RECITATION"))},
			"1 cut Half", "RECITATION"},
		"answer blocked": {[]string{"200 " + event("", ends("SAFETY"))}, "1 blocked empty_response", "SAFETY"},
		"prompt blocked": {[]string{`200 data: {"promptFeedback":{"blockReason":"OTHER"}}`},
			"1 blocked empty_response", "blocked the request"},
		"only thought": {[]string{"200 " + event(thought, ends("MAX_TOKENS"))},
			"1 cut empty_response", "max_output_tokens"},
		"always empty": {[]string{"200 " + event(thought, ends("STOP"))}, "4  empty_response", ""},
		"empty once":   {[]string{"200 ", whole}, "2 complete Half and half.", ""},
		"malformed once": {[]string{"200 " + event(half, ends("MALFORMED_FUNCTION_CALL")), whole},
			"2 complete Half and half.", ""},
		"broken midway":   {[]string{"200 " + event(half, "") + broken, whole}, "2 complete Half and half.", ""},
		"always broken":   {[]string{"200 " + event(half, ends("STOP")) + broken}, "5  unavailable", "fallback_model"},
		"dropped":         {[]string{"0 " + event(half, "")}, "3  network", ""},
		"a portal's page": {[]string{"200 <html>"}, "1  network", ""},
		"a gateway's 502": {[]string{"502 <html>Bad Gateway</html>"}, "5  unavailable", "Bad Gateway"},
		"continued": {[]string{"200 " + event(`{"text":"One. "}`, ends("CONTINUATION")+`,"continuationToken":"dA=="`),
			"0 " + event(half, ""), whole},
			"3 complete One. Half and half.", ""},

		"throttled": {[]string{quota("RequestsPerMinute-FreeTier", "5", "70s"), whole},
			"2 complete Half and half.", ""},
		"throttled long":  {[]string{quota("InputTokensPerMinute", "9", "120s")}, "1  rate_limited 120", "timeout"},
		"no time given":   {[]string{apiError(429, "Exhausted.", "")}, "5  rate_limited", ""},
		"spent for today": {[]string{quota("RequestsPerDay-FreeTier", "20", "7200s")}, "1  quota_exhausted 7200", ""},
		"no free quota":   {[]string{quota("RequestsPerMinute-FreeTier", "0", "9s")}, "1  quota_exhausted", "billing"},
		"out of credit": {[]string{`429 {"error":{"message":"Your prepayment credits ran out.","details":"none"}}`},
			"1  quota_exhausted", "billing"},
		"payment": {[]string{apiError(402, "Pay.", "")}, "1  quota_exhausted", "billing"},
		"bad key": {[]string{apiError(400, "No.", `{"reason":"API_KEY_INVALID"}`)}, "1  bad_credential", ""},
		"API off": {[]string{apiError(403, "Off.", `{"reason":"SERVICE_DISABLED"}`)},
			"1  bad_credential", "enable it"},
		"unknown model": {[]string{apiError(404, "models/x is gone", "")}, "1  unknown_model", ""},
		"too long": {[]string{apiError(400, "It exceeds the maximum number of tokens allowed", "")},
			"1  too_large", ""},
		"a 500 on socket": {[]string{apiError(500, "socket certificate terminated", "")}, "5  unavailable", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := &wire{responses: tt.responses}
			reply, err := w.send(t, Route{})
			got := fmt.Sprintf("%d %s %s", len(w.bodies), reply.Finish, reply.Text)
			said := strings.Join(reply.Notes, " ")
			if failure := fault.From(err); failure != nil {
				got = strings.TrimSuffix(fmt.Sprint(got, failure.Kind, " ", failure.RetryAfter), " 0")
				said = failure.Message + failure.Hint
			}
			if got != tt.want || !strings.Contains(said, tt.mentions) || reply.Usage.APICalls != len(w.bodies) {
				t.Errorf("%s: got %q, with %q and %+v; want %q", name, got, said, reply.Usage, tt.want)
			}
			if name == "continued" && (reply.Model != "real" || reply.Usage.InputTokens != 30 ||
				!strings.Contains(w.bodies[2], `"continuationToken":"dA=="`)) {
				t.Errorf("got %+v after %q", reply, w.bodies)
			}
		})
	}
}

func TestOnlyGooglesOwnAPIIsToldNotToStore(t *testing.T) {
	for base, want := range map[string]string{
		"https://" + googleAIHost:           `{"contents":[],"other":1,"store":false}`,
		"https://aiplatform.googleapis.com": `{"contents":[],"other":1}`,
		"https://gateway.example":           `{"contents":[],"other":1}`,
	} {
		w := &wire{responses: []string{"400 No."}}
		if _, err := w.send(t, Route{BaseURL: base}); err == nil || w.bodies[0] != want {
			t.Errorf("%s got %s", base, w.bodies[0])
		}
	}
}

func TestARefusedLevelOfThinkingStepsDown(t *testing.T) {
	const body = `{"generationConfig":{"seed":1,"thinkingConfig":{"new":true,"thinkingLevel":%q}}}`
	refusal := apiError(400, "Unable to submit request because thinking_level is not supported by this model.", "")
	for level, safer := range map[string]string{"XHIGH": "HIGH", "MEDIUM": "HIGH", "MINIMAL": "LOW"} {
		w := &wire{responses: []string{refusal, "200 " + event(`{"text":"Yes."}`, ends("STOP"))}}
		s := w.session(t, Route{})
		for range 2 {
			_, err := generate(t, s, fmt.Sprintf(body, level))
			must(t, err)
		}
		want := []string{fmt.Sprintf(body, level), fmt.Sprintf(body, safer), fmt.Sprintf(body, safer)}
		reply, _ := s.End()
		if !slices.Equal(w.bodies, want) || len(reply.Notes) != 1 {
			t.Errorf("%s: sent %q, with the notes %q", level, w.bodies, reply.Notes)
		}
	}

	w := &wire{responses: []string{refusal}}
	_, err := generate(t, w.session(t, Route{}), fmt.Sprintf(body, "XHIGH"))
	if !fault.Is(err, fault.Rejected) || len(w.bodies) != 2 {
		t.Errorf("a model that refuses every level gave %v after %d calls", err, len(w.bodies))
	}
}

func TestA404AtAVertexRegionHintsAtGlobal(t *testing.T) {
	for location, want := range map[string]bool{"europe-west4": true, "eu": true, "global": false} {
		route, err := FindRoute(Environ{
			"GOOGLE_GENAI_USE_VERTEXAI=true", "GOOGLE_CLOUD_PROJECT=p", "GOOGLE_CLOUD_LOCATION=" + location,
		})
		must(t, err)
		got := route.Explain(http.StatusNotFound, "Publisher Model `x` was not found.", "").Err
		if got.Kind != fault.UnknownModel || strings.Contains(got.Hint, "LOCATION=global") != want {
			t.Errorf("%s: got %+v", location, *got)
		}
	}
}

func TestOnlyToolCallsThatWillBeServedArePassedOn(t *testing.T) {
	calls := strings.Repeat(`{"functionCall":{"name":"list"}},`, 1000)
	w := &wire{responses: []string{"200 " + event(calls+`{"text":"Looking."}`, ends("STOP"))}}
	s := w.session(t, Route{})
	// Each turn also has its text, and the one call whose result says that the limit is reached.
	for _, want := range []int{transport.MaxToolCalls + 2, 2} {
		response, err := generate(t, s, `{}`)
		must(t, err)
		if got := len(response.Candidates[0].Content.Parts); got != want {
			t.Errorf("the turn has %d parts, want %d", got, want)
		}
	}
}

func TestUnknownFieldsPassBothWays(t *testing.T) {
	const (
		request = `{"contents":[{"parts":[{"text":"<a> \ud83d"}],"new":1}],"tools":[{"other":{}}]}`
		part    = `{"functionCall":{"name":"f","new":2},"newer":[3],"thoughtSignature":"no_base64"}`
		sources = `"groundingMetadata":{"groundingChunks":[{"web":{"uri":"u","new":4}}],"groundingSupports":[5]}`
	)
	w := &wire{responses: []string{"200 " + event(part, ends("STOP")+","+sources)}}
	response, err := generate(t, w.session(t, Route{}), request)
	must(t, err)
	got, err := text.CompactJSON(response)
	must(t, err)
	if w.bodies[0] != request || !strings.Contains(string(got), part) || !strings.Contains(string(got), sources) {
		t.Errorf("sent %s, and returned %s", w.bodies[0], got)
	}
}

func FuzzResponse(f *testing.F) {
	f.Add(event(`{"text":"a","thoughtSignature":"eA=="},{"functionCall":{"name":"f","args":{}}}`, ends("STOP")) +
		": ping\n[DONE]")
	f.Add(`{"error":{"message":"[{\"error\":{\"message\":\"retry in 1h\"}}]","code":429}}`)
	f.Fuzz(func(t *testing.T, body string) {
		g := &generation{session: &Session{connection: &Connection{}}, body: object{}}
		response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}
		turn := g.Read(response, func(llm.Event) {})
		accepted := turn.Finish != "" && len(g.result.Candidates) == 1
		if turn.Err == nil && !turn.Continues && !accepted || turn.Err != nil && turn.Finish == llm.Complete {
			t.Errorf("got %+v", turn)
		}
	})
}

// must stands for testbed.Must, which imports this package.
func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
