package gemini

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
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

// send makes one turn in a new session, with 100 s and 30 calls to spend.
func (w *wire) send(ctx context.Context, route Route) (llm.Reply, error) {
	budget := llm.NewBudget(30, 100*time.Second, func() {})
	defer budget.Close()
	session := transport.NewSession(transport.API{Base: w, Format: route.format(true), Limiter: transport.NewLimiter("", "")}, llm.Spec{Budget: budget})
	session.Begin(llm.Message{}, func(llm.Event) {})
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/v1beta/models/asked:streamGenerateContent", strings.NewReader(`{"contents":[],"other":1}`))
	if response, err := session.RoundTrip(request); err == nil {
		response.Body.Close()
	}
	return session.End()
}

func event(parts, rest string) string {
	return `data: {"candidates":[{"content":{"parts":[` + parts + `]}` + rest + `}],"usageMetadata":{"promptTokenCount":10},"modelVersion":"real"}` + "\r\n\r\n"
}

func ends(reason string) string { return `,"finishReason":"` + reason + `"` }

func apiError(code int, message, details string) string {
	return fmt.Sprintf(`%d {"error":{"code":%[1]d,"message":%q,"details":[%s]}}`, code, message, details)
}

func quota(id, value, wait string) string {
	return apiError(429, "Over the quota.", fmt.Sprintf(`{"violations":[{"quotaId":%q,"quotaValue":%q}]},{"retryDelay":%q}`, id, value, wait))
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
		"whole":           {[]string{whole}, "1 complete Half and half.", ""},
		"not streamed":    {[]string{`200 [{"candidates":[{"content":{"parts":[` + half + `]},"finishReason":"STOP"}]}]`}, "1 complete Half", ""},
		"out of tokens":   {[]string{"200 " + event(half, ends("MAX_TOKENS"))}, "1 cut Half", "MAX_TOKENS"},
		"just ends":       {[]string{"200 " + event(half, "")}, "1 cut Half", "no reason"},
		"filtered midway": {[]string{"200 " + event(half, ends("STOP")) + event("", ends("RECITATION"))}, "1 cut Half", "RECITATION"},
		"answer blocked":  {[]string{"200 " + event("", ends("SAFETY"))}, "1 blocked empty_response", "SAFETY"},
		"prompt blocked":  {[]string{`200 data: {"promptFeedback":{"blockReason":"OTHER"}}`}, "1 blocked empty_response", "blocked the request"},
		"only thought":    {[]string{"200 " + event(thought, ends("MAX_TOKENS"))}, "1 cut empty_response", "max_output_tokens"},
		"always empty":    {[]string{"200 " + event(thought, ends("STOP"))}, "4  empty_response", ""},
		"empty once":      {[]string{"200 ", whole}, "2 complete Half and half.", ""},
		"malformed once":  {[]string{"200 " + event(half, ends("MALFORMED_FUNCTION_CALL")), whole}, "2 complete Half and half.", ""},
		"broken midway":   {[]string{"200 " + event(half, "") + broken, whole}, "2 complete Half and half.", ""},
		"always broken":   {[]string{"200 " + event(half, ends("STOP")) + broken}, "5  unavailable", "fallback_model"},
		"dropped":         {[]string{"0 " + event(half, "")}, "3  network", ""},
		"a portal's page": {[]string{"200 <html>"}, "1  network", ""},
		"a gateway's 502": {[]string{"502 <html>Bad Gateway</html>"}, "5  unavailable", "Bad Gateway"},
		"continued": {[]string{"200 " + event(`{"text":"One. "}`, ends("CONTINUATION")+`,"continuationToken":"dA=="`), "0 " + event(half, ""), whole},
			"3 complete One. Half and half.", ""},

		"throttled":       {[]string{quota("RequestsPerMinute-FreeTier", "5", "70s"), whole}, "2 complete Half and half.", ""},
		"throttled long":  {[]string{quota("InputTokensPerMinute", "9", "120s")}, "1  rate_limited 120", "timeout"},
		"no time given":   {[]string{apiError(429, "Exhausted.", "")}, "5  rate_limited", ""},
		"spent for today": {[]string{quota("RequestsPerDay-FreeTier", "20", "7200s")}, "1  quota_exhausted 7200", ""},
		"no free quota":   {[]string{quota("RequestsPerMinute-FreeTier", "0", "9s")}, "1  quota_exhausted", "billing"},
		"out of credit":   {[]string{`429 {"error":{"message":"Your prepayment credits are depleted.","details":"none"}}`}, "1  quota_exhausted", "billing"},
		"payment":         {[]string{apiError(402, "Pay.", "")}, "1  quota_exhausted", "billing"},
		"bad key":         {[]string{apiError(400, "No.", `{"reason":"API_KEY_INVALID"}`)}, "1  bad_credential", ""},
		"API off":         {[]string{apiError(403, "Off.", `{"reason":"SERVICE_DISABLED"}`)}, "1  bad_credential", "enable it"},
		"unknown model":   {[]string{apiError(404, "models/x is gone", "")}, "1  unknown_model", ""},
		"too long":        {[]string{apiError(400, "It exceeds the maximum number of tokens allowed", "")}, "1  too_large", ""},
		"a 500 on socket": {[]string{apiError(500, "socket certificate terminated", "")}, "5  unavailable", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := &wire{responses: tt.responses}
			reply, err := w.send(t.Context(), Route{})
			got, said := fmt.Sprintf("%d %s %s", len(w.bodies), reply.Finish, reply.Text), strings.Join(reply.Notes, " ")
			if failure := fault.From(err); failure != nil {
				got, said = strings.TrimSuffix(fmt.Sprint(got, failure.Kind, " ", failure.RetryAfter), " 0"), failure.Message+failure.Hint
			}
			if got != tt.want || !strings.Contains(said, tt.mentions) || reply.Usage.APICalls != len(w.bodies) {
				t.Errorf("%s: got %q, with %q and %+v; want %q", name, got, said, reply.Usage, tt.want)
			}
			if name == "continued" && (reply.Model != "real" || reply.Usage.InputTokens != 30 || !strings.Contains(w.bodies[2], `"continuationToken":"dA=="`)) {
				t.Errorf("got %+v after %q", reply, w.bodies)
			}
		})
	}
}

func TestOnlyGooglesOwnAPIIsToldNotToStore(t *testing.T) {
	for base, want := range map[string]string{
		"https://" + googleAIHost:           `{"contents":[],"store":false,"other":1}`,
		"https://aiplatform.googleapis.com": `{"contents":[],"other":1}`,
		"https://gateway.example":           `{"contents":[],"other":1}`,
	} {
		w := &wire{responses: []string{"400 No."}}
		if _, err := w.send(t.Context(), Route{BaseURL: base}); err == nil || w.bodies[0] != want {
			t.Errorf("%s got %s", base, w.bodies[0])
		}
	}
}

func FuzzResponse(f *testing.F) {
	f.Add(event(`{"text":"a","thoughtSignature":"eA=="},{"functionCall":{"name":"f","args":{}}}`, ends("STOP")) + ": ping\n[DONE]")
	f.Add(`{"error":{"message":"[{\"error\":{\"message\":\"retry in 1h\"}}]","code":429}}`)
	f.Fuzz(func(t *testing.T, body string) {
		c := &call{}
		turn := c.Read(&http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, func(llm.Event) {})
		if turn.Err == nil && !turn.Continues && (turn.Finish == "" || len(turn.Body) == 0) || turn.Err != nil && turn.Finish == llm.Complete {
			t.Errorf("got %+v", turn)
		}
	})
}
