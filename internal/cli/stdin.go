package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	socketPatience = time.Second
	pipePatience   = 10 * time.Minute
	noStdinHint    = "if nothing is coming, add </dev/null, or -n to ask"
)

// readStdin returns the text on stdin, or "" if stdin is a terminal.
//
// Input that has begun is read to its end. How long the first byte may take depends on what stdin is. A shell's | is
// a pipe, and the command before it may be silent for minutes, so a pipe gets pipePatience and is then an error. A
// socket is what Claude Code and other Node.js programs give a child, and they either write to it at once or never.
// Unless the input is needed, a socket gets socketPatience and is then passed over with a note.
func readStdin(ctx context.Context, limit int, needed bool) (string, error) {
	if isTerminal(os.Stdin) {
		return "", nil
	}
	patience := pipePatience
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&os.ModeSocket != 0 && !needed {
		patience = socketPatience
	}
	slow := time.AfterFunc(3*time.Second, func() { note("still reading stdin; " + noStdinHint) })
	defer slow.Stop()
	input := bufio.NewReader(io.LimitReader(os.Stdin, int64(limit)+1))
	first, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	data, err := llm.Await(first, func() ([]byte, error) { return input.Peek(1) })
	switch {
	case err == nil:
		data, err = llm.Await(ctx, func() ([]byte, error) { return io.ReadAll(input) })
	case errors.Is(err, io.EOF):
		return "", nil
	case errors.Is(err, context.DeadlineExceeded) && patience == socketPatience:
		note("nothing came on stdin, so it was not read; to wait for it, put `cat |` before the command")
		return "", nil
	case errors.Is(err, context.DeadlineExceeded):
		return "", fault.New(fault.Timeout, "nothing came on stdin for 10 minutes", noStdinHint)
	}
	if err != nil {
		return "", fmt.Errorf("reading stdin: %w", err)
	}
	if len(data) > limit {
		return "", inputTooLarge(limit)
	}
	decoded, err := text.Decode(data)
	if err != nil && !slices.Contains(data, 0) {
		note("stdin is not valid UTF-8; what could not be read was replaced with \ufffd")
		return strings.ToValidUTF8(string(data), "\ufffd"), nil
	}
	if err != nil {
		return "", fault.New(fault.FileRefused, "cannot read stdin: "+err.Error(),
			"convert it to UTF-8, or attach it with -f if it is an image or a PDF")
	}
	return decoded, nil
}

// parseInput calls parse on the file at path, or on stdin if path is "-". It can be interrupted while parse waits on a
// pipe. hint says what to give, if there is nothing to read.
func parseInput[T any](ctx context.Context, path, hint string, parse func(io.Reader) (T, error)) (T, error) {
	var none T
	input := os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return none, fault.Wrap(fault.NotFound, err, hint)
		}
		defer file.Close()
		input = file
	} else if isTerminal(input) {
		return none, fault.Invalid(hint, "nothing is piped to stdin")
	}
	return llm.Await(ctx, func() (T, error) { return parse(input) })
}

func inputTooLarge(limit int) error {
	return fault.New(fault.TooLarge, fmt.Sprintf("stdin holds more than the limit of %d MB", limit>>20),
		"send less, for instance through tail")
}
