package autoconsult

import (
	"bytes"
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

const (
	firstTail = 128 << 10
	// Claude Code writes its transcript ten times a second, so a hook can be ahead of it.
	maxLag, lagPoll = 500 * time.Millisecond, 10 * time.Millisecond
)

// A transcript follows the file of one conversation. It reads only the last
// turns, and after that only what has been added. It is safe for concurrent use.
type transcript struct {
	path     string
	detector *uncertainty.Detector

	mu     sync.Mutex
	parser *parser
	ending []byte // the last bytes that were read, which show whether the file was rewritten
}

// turn returns the zero Turn if the file cannot be read to its end: an older prompt would pass for the question.
func (t *transcript) turn() Turn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.update(); err != nil {
		t.parser = nil
		return Turn{}
	}
	return t.parser.current.snapshot()
}

// modified returns the zero time if there is no file.
func (t *transcript) modified() time.Time {
	if info, err := os.Stat(t.path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// await returns the turn once it is written, or as it stands after maxLag.
func (t *transcript) await(ctx context.Context, written func(Turn) bool) (_ Turn, ok bool) {
	for deadline := time.Now().Add(maxLag); ; {
		turn := t.turn()
		if written(turn) || time.Now().After(deadline) || llm.Sleep(ctx, lagPoll) != nil {
			return turn, written(turn)
		}
	}
}

func (t *transcript) update() error {
	info, err := os.Stat(t.path)
	if err != nil || !info.Mode().IsRegular() { // opening a pipe could outlast the hook
		return os.ErrNotExist
	}
	file, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if t.parser == nil || !bytes.Equal(t.ending, bytesBefore(file, t.parser.offset)) {
		t.restart(info.Size() - firstTail)
	}
	for tail := int64(firstTail); ; {
		err := t.parser.read(io.NewSectionReader(file, t.parser.offset, info.Size()-t.parser.offset))
		t.ending = bytesBefore(file, t.parser.offset)
		// One more turn than is judged shows that none of those is the conversation's first.
		if err != nil || !t.parser.partial || len(t.parser.current.snapshot().earlier) == turnsJudged {
			return err
		}
		tail *= 4
		t.restart(info.Size() - tail)
	}
}

// restart may land inside a row, whose rest is then passed over like any line that is no JSON.
func (t *transcript) restart(offset int64) {
	t.parser = newParser(t.detector)
	t.parser.offset, t.parser.partial = max(0, offset), offset > 0
}

func bytesBefore(file *os.File, offset int64) []byte {
	ending := make([]byte, min(offset, 512))
	n, _ := file.ReadAt(ending, offset-int64(len(ending))) // a short read will not compare equal
	return ending[:n]
}
