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

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"
)

const (
	maxMessage = consult.MaxMessage
	// keptBytes is how much of each end of a refused line is searched for its id.
	keptBytes = 512
)

// requestID finds a message's own id before or after its parameters.
var requestID = regexp.MustCompile(`^\s*\{[^{}]*?` + idMember + `|` + idMember + `[^{}]*\}\s*$`)

const idMember = `"id"\s*:\s*(-?\d+|"[^"\\]*")`

// A lineLimiter passes on the lines of stdin, and refuses those that are too long
// or not JSON. mcp-go would read a line of any length, and its refusals carry no
// id, which leaves the client waiting.
type lineLimiter struct {
	lines   *bufio.Reader
	out     io.Writer // for refusals
	onPass  func(line []byte)
	pending []byte // the rest of the line that is being passed on
}

func newLineLimiter(in io.Reader, out io.Writer, onPass func(line []byte)) *lineLimiter {
	return &lineLimiter{lines: bufio.NewReaderSize(in, 64<<10), out: out, onPass: onPass}
}

func (l *lineLimiter) Read(buffer []byte) (int, error) {
	for len(l.pending) == 0 {
		line, tooLong, err := l.readLine()
		switch {
		case tooLong:
			l.refuse(line, mcp.INVALID_REQUEST, fmt.Sprintf("the message is over the limit of %d MB; send less", maxMessage>>20))
		case json.Valid(line):
			l.onPass(line)
			l.pending = line
		case len(bytes.TrimSpace(line)) > 0:
			problem := json.Unmarshal(line, new(json.RawMessage))
			l.refuse(line, mcp.PARSE_ERROR, fmt.Sprintf("the message is not valid JSON: %.200v", problem))
		}
		if err != nil && len(l.pending) == 0 {
			return 0, err
		}
	}
	n := copy(buffer, l.pending)
	l.pending = l.pending[n:]
	return n, nil
}

// readLine keeps only the two ends of a line that is too long.
func (l *lineLimiter) readLine() (line []byte, tooLong bool, err error) {
	for {
		piece, err := l.lines.ReadSlice('\n')
		line = append(line, piece...)
		if len(line) > maxMessage {
			line = append(line[:keptBytes], line[len(line)-keptBytes:]...)
			tooLong = true
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, tooLong, err
		}
	}
}

// refuse answers line with an error, under the line's id if it can be found.
func (l *lineLimiter) refuse(line []byte, code int, message string) {
	head, tail := line[:min(len(line), keptBytes)], line[max(0, len(line)-keptBytes):]
	var id mcp.RequestId
	// The braces stand for the middle of the line, so that no match runs across it.
	if match := requestID.FindStringSubmatch(string(head) + "{}" + string(tail)); match != nil {
		_ = json.Unmarshal([]byte(cmp.Or(match[1], match[2])), &id) // otherwise it stays null
	}
	refusal := encode(mcp.NewJSONRPCError(id, code, message, nil))
	_, _ = l.out.Write(append(refusal, '\n')) // a closed stdout ends the server
}
