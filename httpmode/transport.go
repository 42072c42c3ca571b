package httpmode

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"

	"github.com/gin-gonic/gin"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// transport is MCP Streamable HTTP with nothing kept between requests, so a client
// that vanishes leaks nothing and one that outlives a restart carries on.
//
// A session id serves only to match a cancellation to its call. mcp-go keys
// calls by session and request id, and would put all sessionless clients together.
type transport struct {
	mcp  *server.MCPServer
	http *server.StreamableHTTPServer
}

func newTransport(backend Backend) transport {
	tools := backend.MCP()
	// The router's guards check Host, on every route.
	streamable := server.NewStreamableHTTPServer(tools,
		server.WithStateLess(true), server.WithDisableLocalhostProtection(true), server.WithMaxRequestBodyBytes(maxBody))
	return transport{tools, streamable}
}

func (t transport) post(c *gin.Context) {
	body, ok := readBody(c)
	if !ok {
		return
	}
	var message struct {
		ID     any           `json:"id"`
		Method mcp.MCPMethod `json:"method"`
	}
	_ = json.Unmarshal(body, &message) // mcp-go answers what is malformed

	session := subjectOf(c) + "\n" + cmp.Or(c.GetHeader(server.HeaderKeySessionID), rand.Text())
	switch {
	case message.Method == mcp.MethodInitialize:
		c.Header(server.HeaderKeySessionID, rand.Text())
	case message.Method == mcp.MethodNotificationCancelled && message.ID == nil:
		// mcp-go ignores the session header under the sessionless protocol, so the session
		// is passed directly. Clients of that protocol cancel by disconnecting.
		t.mcp.HandleMessage(t.mcp.WithContext(c.Request.Context(), server.NewInProcessSession(session, nil)), body)
		c.Status(http.StatusAccepted)
		return
	}
	request := c.Request.Clone(c.Request.Context())
	request.Header.Set(server.HeaderKeySessionID, session)
	request.Body = io.NopCloser(bytes.NewReader(body))
	t.http.ServeHTTP(c.Writer, request)
}

// endSession only acknowledges, since nothing is kept for a session.
func (transport) endSession(c *gin.Context) { c.Status(http.StatusOK) }
