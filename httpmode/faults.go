package httpmode

import (
	"math"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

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
	c.PureJSON(status, body) // answers are full of <, > and &, which c.JSON would escape
}

// refuse ends a request with an error in the shape of a tool's.
func refuse(c *gin.Context, kind fault.Kind, message, hint string) {
	failure := fault.New(kind, message, hint)
	c.Abort()
	respond(c, struct {
		Status string       `json:"status"`
		Error  *fault.Error `json:"error"`
	}{"error", failure}, failure)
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
