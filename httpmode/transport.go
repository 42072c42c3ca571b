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

	"github.com/geminiconsult/gemini-consult/consult"
)

// mcpHandler serves MCP Streamable HTTP with nothing kept between requests. A client that vanishes therefore leaks
// nothing, and a client that outlives a restart carries on.
//
// A session id serves only to match a cancellation to its call. mcp-go keys calls by session and request id, and
// would put all sessionless clients together.
func mcpHandler(tools *server.MCPServer) gin.HandlerFunc {
	// The router's guards check Host, on every route.
	streamable := server.NewStreamableHTTPServer(tools, server.WithStateLess(true),
		server.WithDisableLocalhostProtection(true), server.WithMaxRequestBodyBytes(maxBody))
	return func(c *gin.Context) {
		body, ok := readBody(c)
		if !ok {
			return
		}
		var message struct {
			ID     any           `json:"id"`
			Method mcp.MCPMethod `json:"method"`
		}
		// mcp-go answers a message that is malformed.
		_ = json.Unmarshal(body, &message)

		ctx := c.Request.Context()
		session := consult.Owner(ctx) + "\n" + cmp.Or(c.GetHeader(server.HeaderKeySessionID), rand.Text())
		switch {
		case message.Method == mcp.MethodInitialize:
			c.Header(server.HeaderKeySessionID, rand.Text())
		case message.Method == mcp.MethodNotificationCancelled && message.ID == nil:
			// mcp-go ignores the session header under the sessionless protocol, so the session
			// is passed directly. Clients of that protocol cancel by disconnecting.
			tools.HandleMessage(tools.WithContext(ctx, server.NewInProcessSession(session, nil)), body)
			c.Status(http.StatusAccepted)
			return
		}
		request := c.Request.Clone(ctx)
		request.Header.Set(server.HeaderKeySessionID, session)
		request.Body = io.NopCloser(bytes.NewReader(body))
		streamable.ServeHTTP(c.Writer, request)
	}
}
