package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// readPiped returns the text on stdin, or "" if stdin is a terminal.
func (a *app) readPiped(ctx context.Context, limit int) (string, error) {
	if _, ok := terminal(a.stdin); ok {
		return "", nil
	}
	slow := time.AfterFunc(3*time.Second, func() { a.notes("still reading stdin; if nothing is coming, add </dev/null, or -n to ask") })
	defer slow.Stop()
	data, err := await(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.stdin, int64(limit)+1)) })
	if err != nil {
		return "", fmt.Errorf("reading stdin: %w", err)
	}
	return a.decodePiped(data, limit)
}

// await waits for a read that cannot be cancelled, but no longer than ctx lasts.
func await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var (
		value, none T
		done        = make(chan error, 1)
	)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case err := <-done:
		return value, err
	}
}

func (a *app) decodePiped(data []byte, limit int) (string, error) {
	if len(data) > limit {
		return "", &fault.Error{Kind: fault.TooLarge, Message: fmt.Sprintf("stdin holds more than the limit of %d MB", limit>>20), Hint: "send less, for instance through tail"}
	}
	decoded, err := text.Decode(data)
	if err != nil && !slices.Contains(data, 0) {
		a.notes("stdin is not valid UTF-8; what could not be read was replaced with \ufffd")
		return strings.ToValidUTF8(string(data), "\ufffd"), nil
	}
	if err != nil {
		return "", &fault.Error{Kind: fault.FileRefused, Message: "cannot read stdin: " + err.Error(), Hint: "convert it to UTF-8, or attach it with -f if it is an image or a PDF"}
	}
	return decoded, nil
}
