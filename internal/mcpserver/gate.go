package mcpserver

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"
)

const (
	maxMessage = consult.MaxMessage
	// A message below this size is quick to decode, and cannot be nested deeply enough to be refused.
	smallMessage = 8 << 10
)

// A gate reads messages for the stdio server, which would read a line of any
// length, and would refuse a malformed one without saying which.
type gate struct {
	server  *Server
	lines   *bufio.Reader
	out     io.Writer
	pending []byte
}

func (g *gate) Read(buffer []byte) (int, error) {
	for len(g.pending) == 0 {
		line, whole, err := g.readLine()
		if g.pending = g.admit(line, whole); err != nil && len(g.pending) == 0 {
			return 0, err
		}
	}
	n := copy(buffer, g.pending)
	g.pending = g.pending[n:]
	return n, nil
}

// readLine keeps only the two ends of a line that is too long.
func (g *gate) readLine() (line []byte, whole bool, err error) {
	for whole = true; ; {
		piece, err := g.lines.ReadSlice('\n')
		if line = append(line, piece...); len(line) > maxMessage {
			line, whole = append(line[:smallMessage], line[len(line)-smallMessage:]...), false
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, whole, err
		}
	}
}

// admit returns what the server is to read for line, or answers it here.
func (g *gate) admit(line []byte, whole bool) []byte {
	switch {
	case !whole:
		g.refuse(line, mcp.INVALID_REQUEST, fmt.Sprintf("the message is over the limit of %d MB; send less", maxMessage>>20))
	case len(bytes.TrimSpace(line)) == 0:
	default:
		light, err := g.server.Lighten(line)
		if err == nil {
			return light
		}
		g.refuse(line, mcp.PARSE_ERROR, "the message is not valid JSON: "+jsonProblem(err))
	}
	return nil
}

// refuse looks for the id before or after the parameters, so that the caller is not left waiting.
func (g *gate) refuse(line []byte, code int, message string) {
	const id = `"id"\s*:\s*(-?\d+|"[^"\\]*")`
	ends := slices.Concat(line[:min(len(line), 512)], []byte("{}"), line[max(0, len(line)-512):])
	var requestID mcp.RequestId
	if match := regexp.MustCompile(`^\s*\{[^{}]*?` + id + `|` + id + `[^{}]*\}\s*$`).FindSubmatch(ends); match != nil {
		_ = json.Unmarshal([]byte(cmp.Or(string(match[1]), string(match[2]))), &requestID) // otherwise it stays null
	}
	_, _ = g.out.Write(append(encode(mcp.NewJSONRPCError(requestID, code, message, nil)), '\n')) // a closed stdout ends the server
}
