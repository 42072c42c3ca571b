package cli

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/screen"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	statusInterval = 100 * time.Millisecond
	minFrameGap    = 15 * time.Millisecond
)

// An animation redraws a screen, with the time and the latest progress message below its text.
type animation struct {
	message atomic.Pointer[string]
	changed chan struct{}
	// stop returns once nothing more will be drawn.
	stop func()
}

func animate(s *screen.Screen, message string, content func() screen.Frame) *animation {
	an := &animation{changed: make(chan struct{}, 1)}
	an.progress(message)
	var drawing sync.WaitGroup
	done, started := make(chan struct{}), time.Now()
	drawing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-an.changed:
			case <-time.After(statusInterval):
			}
			frame := content()
			frame.Status = fmt.Sprintf("%5.1f s  %s", time.Since(started).Seconds(), *an.message.Load())
			_ = s.Draw(frame) // Finish reports a terminal that has gone
			time.Sleep(minFrameGap)
		}
	})
	an.stop = sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
	})
	return an
}

func (an *animation) progress(message string) {
	an.message.Store(new(text.OneLine(text.Plain(message))))
}

// redraw asks for a frame soon, and does not block.
func (an *animation) redraw() {
	select {
	case an.changed <- struct{}{}:
	default:
	}
}

// spinner shows the latest progress message and the time on one line of a
// terminal, until stop clears it. Anywhere else it shows nothing.
func (a *app) spinner(first string) (progress func(string), stop func()) {
	s := newScreen(a.stderr)
	if s == nil {
		return func(string) {}, func() {}
	}
	an := animate(s, first, func() screen.Frame { return screen.Frame{} })
	return an.progress, sync.OnceFunc(func() {
		an.stop()
		_ = s.Finish(nil)
	})
}
