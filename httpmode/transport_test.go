package httpmode

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/server"
)

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18",` +
		`"capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	// sessionless is what marks a message of protocol 2026-07-28.
	sessionless = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{}}`
)

func callWait(meta string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wait"` + meta + `}}`
}

func cancelWait(meta string) string {
	return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1` + meta + `}}`
}

func sessionlessHeaders(method string, more ...string) []string {
	return append(more, "Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: "+method, "Mcp-Name: wait")
}

func (s site) session(headers ...string) string {
	return "Mcp-Session-Id: " + s.want(200, "serverInfo", "POST /mcp", initialize, headers...).Get("Mcp-Session-Id")
}

func TestProgressArrivesBeforeTheAnswer(t *testing.T) {
	s := serve(t, "")
	for _, path := range []string{"/mcp", "/"} {
		response := s.open("POST "+path, callWait(""), s.session())
		<-s.waiting
		events := bufio.NewReader(response.Body)
		first, _ := events.ReadString('}')
		s.release <- struct{}{}
		rest, _ := io.ReadAll(events)
		response.Body.Close()
		if !strings.Contains(first, "notifications/progress") || !strings.Contains(string(rest), "released") {
			t.Errorf("%s: got %s, then %s", path, first, rest)
		}
	}
}

func TestOnlyItsOwnClientCancelsACall(t *testing.T) {
	s := serve(t, testSecret)
	me, other := bearer(t, "laptop"), bearer(t, "ci")
	session := s.session(me)
	for name, call := range map[string]struct {
		body    string
		headers []string
	}{
		"session":     {callWait(""), []string{me, session}},
		"no session":  {callWait(""), []string{me}},
		"sessionless": {callWait(sessionless), sessionlessHeaders("tools/call", me)},
	} {
		response := s.open("POST /mcp", call.body, call.headers...)
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s: got %d", name, response.StatusCode)
		}
		ctx := <-s.waiting
		for _, headers := range [][]string{{me}, {me, s.session(me)}, {other, session}} {
			s.want(202, "", "POST /mcp", cancelWait(""), headers...)
			s.want(202, "", "POST /mcp", cancelWait(sessionless),
				sessionlessHeaders("notifications/cancelled", headers...)...)
		}
		if ctx.Err() != nil {
			t.Errorf("%s: another client cancelled the call", name)
		}
		if s.want(202, "", "POST /mcp", cancelWait(""), me, session); name == "session" && ctx.Err() == nil {
			t.Error("a client could not cancel its own call")
		}
		response.Body.Close()
		<-ctx.Done() // a disconnect always cancels
	}
}

func TestNoSessionIsKept(t *testing.T) {
	s := serve(t, "")
	var kept atomic.Int32
	hooks := &server.Hooks{}
	hooks.AddOnRegisterSession(func(context.Context, server.ClientSession) { kept.Add(1) })
	server.WithHooks(hooks)(s.mcp)

	session := s.session()
	s.want(200, `"wait"`, "POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, session)
	s.want(400, "-32700", "POST /mcp", "{", session)
	s.want(200, "", "DELETE /mcp", "", session)
	if s.stop(); kept.Load() != 0 {
		t.Error("a session was registered")
	}
}
