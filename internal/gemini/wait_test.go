package gemini

import (
	"net/http"
	"testing"
	"time"
)

func TestGooglesOwnWaitBeatsAGatewaysHeader(t *testing.T) {
	for body, want := range map[string]time.Duration{
		`{"error":{"code":429,"message":"Please retry in 7s"}}`:                   7 * time.Second,
		`{"error":{"code":429,"message":"Busy","details":[{"retryDelay":"8s"}]}}`: 8 * time.Second,
		`{"error":{"code":429,"message":"Busy"}}`:                                 time.Minute,
	} {
		if got := (Route{}).Explain(http.StatusTooManyRequests, body, "60").Wait; got != want {
			t.Errorf("%s: the wait is %v, want %v", body, got, want)
		}
	}
}
