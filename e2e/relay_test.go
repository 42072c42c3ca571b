package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// explorer reads another line in each of its rounds, and then answers.
func explorer(rounds int) standin.Script {
	return func(r *standin.Request) standin.Reply {
		if done := len(r.ToolResults()); done < rounds && !strings.Contains(string(r.Body), `"mode":"NONE"`) {
			return standin.Reply{Calls: []standin.Call{windowRead("a.txt", done+1)}}
		}
		return standin.Reply{Text: testbed.Opinion("Done.", windowDone)}
	}
}

func TestAFailedTurnIsSentAgainByItself(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("a.txt", strings.Repeat("a line\n", 50))
	c := b.Stdio()
	for name, failure := range map[string]standin.Reply{
		"overloaded": standin.Fail(503, "UNAVAILABLE", "Overloaded."),
		"throttled":  throttle(time.Second),
		"dropped":    {Text: "Half an ans", Cut: true},
		"malformed":  {Text: "Half an ans", Finish: "MALFORMED_FUNCTION_CALL"},
		"empty":      {},
	} {
		b.Script(func(r *standin.Request) standin.Reply {
			if len(b.Requests()) == 4 {
				return failure
			}
			return explorer(4)(r)
		})
		result := answered(t, c, `{"query":"q"}`)
		requests := b.Requests()
		if len(requests) != 6 || result.Usage.APICalls != 6 || result.Response != "Done." ||
			result.Finish != llm.Complete || len(result.Notes) > 0 {
			t.Fatalf("%s: %d calls gave %+v", name, len(requests), result)
		}
		if string(requests[3].Body) != string(requests[4].Body) {
			t.Errorf("%s: the turn changed", name)
		}
	}
	wantIn(t, strings.Join(c.Progress(), "\n"), "Trying again in 1 s (rate_limited)")
}

func TestMaxAPICallsBoundsEverything(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_MAX_API_CALLS=5")
	b.Write("a.txt", strings.Repeat("a line\n", 50))
	c := b.Stdio()
	for _, args := range []string{`{"query":"q"}`, `{"query":"q","position":"p","blind":true}`} {
		b.Script(explorer(40))
		result := answered(t, c, args)
		wantIn(t, notes(result), "max_api_calls")
		wantIn(t, b.Last().Text(), "answer now with what you have")
		if len(b.Requests()) != 5 || result.Synthesis.Confidence != "high" {
			t.Errorf("%d calls gave %+v", len(b.Requests()), result)
		}
	}

	search := standin.Call{Name: "google_web_search", Args: []byte(`{"query":"anything"}`)}
	b.Script(func(r *standin.Request) standin.Reply {
		if slices.Contains(r.Tools(), "googleSearch") {
			return standin.Reply{Text: "Found."}
		}
		return standin.Reply{Calls: slices.Repeat([]standin.Call{search}, 8)}
	})
	wantIn(t, refused(t, c, `{"query":"q","web_search":true}`, "empty_response").Error.Hint, "max_api_calls")
	if len(b.Requests()) != 5 {
		t.Errorf("a model that will not stop made %d calls", len(b.Requests()))
	}
}

func TestASearchOnASpentQuotaFailsOnce(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Script(func(r *standin.Request) standin.Reply {
		switch {
		case slices.Contains(r.Tools(), "googleSearch"):
			return standin.DailyQuota()
		case len(r.ToolResults()) < 2:
			return standin.Reply{
				Calls: []standin.Call{{Name: "google_web_search", Args: []byte(`{"query":"anything"}`)}},
			}
		}
		return standin.Reply{Text: "From memory."}
	})
	wantIn(t, notes(answered(t, b.Stdio(), `{"query":"q","web_search":true}`)),
		"2 of 2 web search requests failed", "quota")
	if requests := b.Requests(); len(requests) != 4 || requests[1].Model != requests[0].Model {
		t.Errorf("%d calls, the search with %s", len(requests), requests[1].Model)
	}
}

func TestTextBeforeATimeoutIsKept(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_TIMEOUT=3", "GEMINI_PREWARM=true")
	b.Replies(standin.Reply{Pieces: []string{"The first half", " never came."}, Gap: time.Hour})
	c := b.Stdio()
	var result consult.Result
	testbed.Eventually(t, "the CLI is ready in time", func() bool {
		result = ask(c, `{"query":"q"}`)
		return result.Response != ""
	})
	if result.Error == nil || result.Error.Kind != "timeout" || result.Response != "The first half" ||
		result.Finish != llm.Cut {
		t.Errorf("got %+v", result)
	}
}

func TestTheCLIHoldsNoKeyAndRequestsNoPath(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	seen := filepath.Join(b.Home, "environment")
	b.Setenv("GEMINI_CLI_COMMAND="+b.Write(filepath.Join(b.Home, "wrapper"),
		"#!/bin/sh\nenv >"+seen+"\nexec gemini \"$@\"\n"), "GOOGLE_API_KEY="+testbed.Key)
	for range 2 {
		b.Run("", "ask", "q")
	}
	requests := b.Requests()
	if len(requests) != 2 || string(requests[0].Body) != string(requests[1].Body) {
		t.Errorf("two processes sent\n%s\n%s", requests[0].Body, b.Last().Body)
	}
	wantNotIn(t, string(b.Last().Body), b.Temp, "consultation-", "temperature", "topP", "topK", "store", "[END]")
	wantNotIn(t, readFile(t, seen), testbed.Key, b.API.URL)
}

// tlsProxy is a proxy behind which every host is the bed's API, with a certificate for hosts. It returns
// its address and that certificate's file.
func tlsProxy(t *testing.T, b *testbed.Bed, hosts ...string) (address, certificate string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: hosts, NotAfter: time.Now().Add(time.Hour), IsCA: true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testbed.Must(t, err)
	api, err := url.Parse(b.API.URL)
	testbed.Must(t, err)
	upstream := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(api))
	upstream.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	upstream.StartTLS()
	t.Cleanup(upstream.Close)

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target := upstream.Listener.Addr().String()
		if strings.HasPrefix(r.Host, "127.0.0.1:") { // Node.js sends even these through a proxy
			target = r.Host
		}
		far, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(near, far) //nolint:errcheck // It ends with the connection.
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String(), b.Write(filepath.Join(b.Home, "company.pem"),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
}

// serviceAccount writes application default credentials whose tokens come from a server of the test's.
func serviceAccount(t *testing.T, b *testbed.Bed) string {
	t.Helper()
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token":"cloud-token","token_type":"Bearer","expires_in":3600}`)
	}))
	t.Cleanup(tokens.Close)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testbed.Must(t, err)
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return b.Write(filepath.Join(b.Home, "account.json"), testbed.JSON(map[string]string{
		"type": "service_account", "client_email": "test@example.com", "private_key": string(private),
		"token_uri": tokens.URL,
	}))
}

func TestProxiesCertificatesAndGateways(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	proxy, certificate := tlsProxy(t, b, "generativelanguage.googleapis.com", "gateway.example",
		"europe-west4-aiplatform.googleapis.com")
	b.Setenv("HTTPS_PROXY="+proxy, "GOOGLE_GEMINI_BASE_URL")
	wantIn(t, b.Run("", "ask", "q").Stderr, "NODE_EXTRA_CA_CERTS")
	sent := func(env ...string) string {
		t.Helper()
		b.Setenv(env...)
		if out := b.Run("", "ask", "q"); out.Code != 0 {
			t.Fatalf("%q: %+v", env, out)
		}
		return fmt.Sprintf("%s %v %s", b.Last().URL, b.Last().Header, b.Last().Body)
	}

	wantIn(t, sent("NODE_EXTRA_CA_CERTS="+certificate), "generativelanguage.googleapis.com/v1beta/models/",
		`"store":false`, "X-Goog-Api-Key:["+testbed.Key)

	got := sent("GOOGLE_GEMINI_BASE_URL=https://gateway.example/team/",
		"GEMINI_CLI_CUSTOM_HEADERS=X-Team: a, b,X-Cost:7", "GEMINI_API_KEY_AUTH_MECHANISM=bearer")
	wantIn(t, got, "gateway.example/team/v1beta/models/", "?alt=sse", "X-Team:[a, b]", "X-Cost:[7]",
		"Bearer "+testbed.Key)
	wantNotIn(t, got, `"store"`)

	got = sent("GOOGLE_GENAI_USE_VERTEXAI=true", "GOOGLE_CLOUD_PROJECT=p",
		"GOOGLE_CLOUD_LOCATION=europe-west4", "GOOGLE_APPLICATION_CREDENTIALS="+serviceAccount(t, b))
	wantIn(t, got, "Bearer cloud-token",
		"europe-west4-aiplatform.googleapis.com/v1beta1/projects/p/locations/europe-west4/publishers/google/models/")
	wantNotIn(t, got, `"store"`, testbed.Key, "X-Goog-Api-Key")
}

func TestANewKeyEndsAPause(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_API_KEY")
	file := b.Write(filepath.Join(b.Home, ".gemini", ".env"), "GEMINI_API_KEY=spent-key")
	b.Replies(standin.DailyQuota(), standin.Reply{Text: "Yes."})
	c := b.Stdio()
	refused(t, c, `{"query":"q"}`, "quota_exhausted")
	refused(t, c, `{"query":"q"}`, "quota_exhausted")
	wantIn(t, b.Run("", "status").Stdout, "20 of 20")

	testbed.Must(t, os.WriteFile(file, []byte("GEMINI_API_KEY=fresh-key"), 0o600))
	if answered(t, c, `{"query":"q"}`); b.Calls() != 2 || b.Last().Key != "fresh-key" {
		t.Errorf("%d calls, the last with %s", b.Calls(), b.Last().Key)
	}
}

// throttled refuses every sixth call as over the limit for a minute. It names a high limit and a short wait, so that
// the test is quick. Package transport tests the pacing of a free key, on a fake clock.
func throttled(script standin.Script) standin.Script {
	var calls atomic.Int64
	return func(r *standin.Request) standin.Reply {
		if calls.Add(1)%6 != 0 {
			return script(r)
		}
		return minuteQuota(300, time.Second)
	}
}

func TestAThrottledKeyFinishes(t *testing.T) {
	t.Parallel()
	asking, reviewing := testbed.New(t), testbed.New(t)
	asking.Write("a.txt", strings.Repeat("a line\n", 50))
	asking.Script(throttled(explorer(5)))
	reviewing.Git("init", "-q")
	for i := range 14 {
		reviewing.Write(fmt.Sprintf("part%d/code.py", i),
			strings.Repeat(fmt.Sprintf("say('a line of part %d, long enough to fill it soon')\n", i), 1300))
	}
	reviewing.Script(throttled(func(*standin.Request) standin.Reply {
		return standin.Reply{Text: testbed.Opinion("Fine.", `{"summary":"Fine.","findings":[]}`)}
	}))
	asked, reviewed := asking.Run("", "ask", "--json", "q"), reviewing.Run("", "review")

	result := testbed.Decode[consult.Result](t, asked.Stdout)
	if result.Response != "Done." || result.Usage.APICalls != 7 {
		t.Errorf("the exploration gave %+v", result)
	}
	wantIn(t, asking.Run("", "status").Stdout, "6, with no daily limit known; paced to 300 a minute")
	wantIn(t, reviewed.Stdout, "No findings; 14 files reviewed")
	if calls := reviewing.Calls(); calls < 14 || calls > 14+8 {
		t.Errorf("the review made %d calls", calls)
	}
}
