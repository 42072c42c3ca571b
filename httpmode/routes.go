package httpmode

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"runtime/debug"
	"strconv"

	"github.com/gin-gonic/gin"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	_ "github.com/geminiconsult/gemini-consult/httpmode/internal/ginmode" // must run before gin's init
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	healthPath = "/health"
	routesHint = "the routes are GET /health, GET /mcp/tools, POST /mcp/tools/NAME, and POST /mcp for MCP clients"
)

func (l *Listener) router(backend Backend, version string) http.Handler {
	router := gin.New()
	router.HandleMethodNotAllowed = true
	// Gin would redirect before the guards run.
	router.RedirectTrailingSlash = false

	// Gin's own report of a panic would log the request's headers.
	router.Use(gin.CustomRecoveryWithWriter(nil, func(c *gin.Context, cause any) {
		slog.Error("a request panicked", "cause", cause, "stack", string(debug.Stack()))
		refuse(c, fault.Internal, fmt.Sprintf("the server failed: %v", cause), "please report this as a bug")
	}))
	if l.loopback {
		router.Use(checkHost)
	}
	router.Use(checkOrigin)
	if l.secret != "" {
		router.Use(authenticate(l.secret))
	} else if KnowsCallers() {
		router.Use(checkCaller)
	}

	router.Match([]string{http.MethodGet, http.MethodHead}, healthPath, func(c *gin.Context) {
		reportHealth(c, version, backend.Health())
	})
	router.GET("/mcp/tools", func(c *gin.Context) { c.JSON(http.StatusOK, gin.H{"tools": backend.Tools()}) })
	router.POST("/mcp/tools/:name", func(c *gin.Context) {
		if args, ok := readBody(c); ok {
			result, failure := backend.Call(c.Request.Context(), c.Param("name"), args)
			respond(c, result, failure)
		}
	})
	serveMCP := mcpHandler(backend.MCP())
	for _, path := range []string{"/mcp", "/mcp/", "/"} {
		router.POST(path, serveMCP)
		// DELETE only acknowledges, since nothing is kept for a session.
		router.DELETE(path, func(*gin.Context) {})
	}
	router.NoRoute(func(c *gin.Context) { refuse(c, fault.NotFound, "there is no such route", routesHint) })
	router.NoMethod(func(c *gin.Context) {
		refuse(c, fault.MethodNotAllowed, "this route takes "+c.Writer.Header().Get("Allow"), routesHint)
	})
	return router
}

func reportHealth(c *gin.Context, version string, failure *fault.Error) {
	body := struct {
		Status  string       `json:"status"`
		Server  string       `json:"server"`
		Version string       `json:"version"`
		Error   *fault.Error `json:"error,omitempty"`
	}{"healthy", "gemini-consult", version, failure}
	if body.Error == nil {
		c.JSON(http.StatusOK, body)
		return
	}
	body.Status = "degraded"
	if c.GetBool(strangerKey{}) {
		// The message and the hint may name this machine's paths.
		body.Error = fault.New(body.Error.Kind, "the server cannot consult Gemini",
			"only a caller who may use the server is told why")
	}
	c.JSON(http.StatusServiceUnavailable, body)
}

// respond sends body with the HTTP status for its error, which may be nil.
func respond(c *gin.Context, body any, failure *fault.Error) {
	status := http.StatusOK
	if failure != nil {
		status = statusOf(failure.Kind)
		if failure.RetryAfter > 0 || failure.Kind == fault.Busy || status == http.StatusTooManyRequests {
			c.Header("Retry-After", strconv.Itoa(max(1, int(math.Ceil(failure.RetryAfter)))))
		}
	}
	c.Header("X-Content-Type-Options", "nosniff")
	// Every result can be encoded.
	encoded, _ := text.CompactJSON(body)
	c.Data(status, "application/json; charset=utf-8", append(encoded, '\n'))
}

// refuse ends a request with an error in the shape of a tool's.
func refuse(c *gin.Context, kind fault.Kind, message, hint string) {
	failure := fault.New(kind, message, hint)
	c.Abort()
	respond(c, failure.Result(), failure)
}

// statusOf keeps 401 for the caller's token: the caller cannot fix
// a problem with the server's own credential.
func statusOf(kind fault.Kind) int {
	switch kind {
	case fault.InvalidArgument, fault.UnknownModel:
		return http.StatusBadRequest
	case fault.Unauthorized:
		return http.StatusUnauthorized
	case fault.Forbidden, fault.FileRefused, fault.ModelNotAllowed, fault.Disabled:
		return http.StatusForbidden
	case fault.NotFound, fault.UnknownTool:
		return http.StatusNotFound
	case fault.MethodNotAllowed:
		return http.StatusMethodNotAllowed
	case fault.TooLarge:
		return http.StatusRequestEntityTooLarge
	case fault.NotJSON:
		return http.StatusUnsupportedMediaType
	case fault.BadDiff:
		return http.StatusUnprocessableEntity
	case fault.QuotaExhausted, fault.RateLimited:
		return http.StatusTooManyRequests
	case fault.Network, fault.Rejected, fault.EmptyResponse, fault.UnreadableReply,
		fault.CLIFailed, fault.UnsafeCLI, fault.BadCredential, fault.UnsupportedAccount:
		return http.StatusBadGateway
	case fault.Busy, fault.Cancelled, fault.Unavailable, fault.NoCredential, fault.SignInRequired,
		fault.CLINotFound, fault.NodeNotFound, fault.CLITooOld, fault.BadSettings, fault.Container:
		return http.StatusServiceUnavailable
	case fault.Timeout:
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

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
