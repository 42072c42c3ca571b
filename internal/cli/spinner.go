package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// spinner shows the latest progress message and the time on one line of a
// terminal, until stop clears it. Anywhere else it shows nothing.
func (a *app) spinner(first string) (progress func(string), stop func()) {
	width, ok := terminal(a.stderr)
	if !ok || os.Getenv("TERM") == "dumb" {
		return func(string) {}, func() {}
	}
	const clearLine = "\r\x1b[K"
	var (
		latest  atomic.Pointer[string]
		drawing sync.WaitGroup
		done    = make(chan struct{})
	)
	latest.Store(&first)
	drawing.Go(func() {
		defer fmt.Fprint(a.stderr, clearLine)
		for started := time.Now(); ; {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
			}
			message := strings.Join(strings.Fields(text.Plain(*latest.Load())), " ")
			fmt.Fprintf(a.stderr, "%s%5.1f s  %.*s", clearLine, time.Since(started).Seconds(), max(width-10, 0), message)
		}
	})
	return func(message string) { latest.Store(&message) }, sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
	})
}
