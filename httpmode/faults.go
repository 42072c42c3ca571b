package httpmode

import (
	"math"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/geminiconsult/gemini-consult/consult"
)

// respond sends body with the status that fits fault, which may be nil.
func respond(c *gin.Context, body any, fault *consult.Fault) {
	status := http.StatusOK
	if fault != nil {
		status = statusOf(fault.Kind)
		if fault.RetryAfter > 0 || fault.Kind == "busy" || status == http.StatusTooManyRequests {
			c.Header("Retry-After", strconv.Itoa(max(1, int(math.Ceil(fault.RetryAfter)))))
		}
	}
	c.Header("X-Content-Type-Options", "nosniff")
	c.PureJSON(status, body) // answers are full of <, > and &, which c.JSON would escape
}

// refuse ends a request with an error in the shape of a tool's.
func refuse(c *gin.Context, kind, message, hint string) {
	fault := &consult.Fault{Kind: kind, Message: message, Hint: hint}
	c.Abort()
	respond(c, struct {
		Status string         `json:"status"`
		Error  *consult.Fault `json:"error"`
	}{"error", fault}, fault)
}

// statusOf keeps 401 for the caller's token: a fault in the server's own credential
// is not the caller's to mend.
func statusOf(kind string) int {
	switch kind {
	case "invalid_argument", "unknown_model":
		return http.StatusBadRequest
	case "unauthorized":
		return http.StatusUnauthorized
	case "forbidden", "file_refused", "model_not_allowed", "disabled":
		return http.StatusForbidden
	case "not_found", "unknown_tool":
		return http.StatusNotFound
	case "method_not_allowed":
		return http.StatusMethodNotAllowed
	case "too_large":
		return http.StatusRequestEntityTooLarge
	case "not_json":
		return http.StatusUnsupportedMediaType
	case "bad_diff":
		return http.StatusUnprocessableEntity
	case "quota_exhausted", "rate_limited":
		return http.StatusTooManyRequests
	case "network", "rejected", "empty_response", "unreadable_reply",
		"cli_failed", "unsafe_cli", "bad_credential", "unsupported_account":
		return http.StatusBadGateway
	case "busy", "cancelled", "unavailable", "no_credential", "sign_in_required",
		"cli_not_found", "node_not_found", "cli_too_old", "bad_settings", "container":
		return http.StatusServiceUnavailable
	case "timeout":
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}
