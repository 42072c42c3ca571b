package httpmode

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/gin-gonic/gin"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const maxBody = consult.MaxMessage

// checkHost prevents DNS rebinding, in which a web page makes its own host name resolve to 127.0.0.1.
func checkHost(c *gin.Context) {
	if !namesLoopback(&url.URL{Host: c.Request.Host}) {
		refuse(c, fault.Forbidden, "the Host header does not name this machine",
			"call the server as localhost or 127.0.0.1")
	}
}

// checkOrigin refuses requests from web pages of any other origin, including other servers on this machine.
func checkOrigin(c *gin.Context) {
	own := &url.URL{Host: c.Request.Host}
	for _, header := range c.Request.Header.Values("Origin") {
		origin, err := url.Parse(header)
		if err == nil && origin.Port() == own.Port() &&
			(strings.EqualFold(origin.Host, own.Host) || namesLoopback(origin) && namesLoopback(own)) {
			continue
		}
		refuse(c, fault.Forbidden, "requests from other sites' pages are refused",
			"call the server from a program, with no Origin header")
		return
	}
}

func namesLoopback(u *url.URL) bool {
	return strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()
}

// readBody returns the request's body, as UTF-8, or refuses the request.
func readBody(c *gin.Context) ([]byte, bool) {
	bare := c.Request.ContentLength == 0 && c.ContentType() == ""
	if !bare && !strings.EqualFold(c.ContentType(), "application/json") {
		refuse(c, fault.NotJSON, "the body must be JSON", `add the header "Content-Type: application/json"`)
		return nil, false
	}
	var body []byte
	var err error
	if c.Request.ContentLength <= maxBody {
		// Windows saves the file behind `curl -d @file` with a byte order mark.
		body, err = io.ReadAll(text.NewReader(http.MaxBytesReader(c.Writer, c.Request.Body, maxBody)))
	}
	switch _, cut := errors.AsType[*http.MaxBytesError](err); {
	case cut || c.Request.ContentLength > maxBody:
		refuse(c, fault.TooLarge, fmt.Sprintf("the body is larger than %d MB", maxBody>>20),
			"send less text, or name files in `files`")
	case err != nil:
		refuse(c, fault.InvalidArgument, "the body could not be read to its end", "send the request again")
	case !utf8.Valid(body):
		refuse(c, fault.InvalidArgument, "the body is not UTF-8", "encode the JSON as UTF-8")
	default:
		return body, true
	}
	return nil, false
}
