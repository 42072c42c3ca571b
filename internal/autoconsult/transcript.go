package autoconsult

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

const (
	firstTail = 128 << 10
	maxRow    = 256 << 20 // a row may hold images
	// Claude Code writes its transcript ten times a second, so a hook can be ahead of it.
	maxLag, lagPoll = time.Second, 20 * time.Millisecond
)

// A transcript follows the file of one conversation. It reads only the last
// turns, and after that only what has been added. It is safe for concurrent use.
type transcript struct {
	path     string
	detector *uncertainty.Detector

	mu     sync.Mutex
	parser *parser
	offset int64  // where the next row starts
	ending []byte // the bytes before offset, which show whether the file was rewritten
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
	if t.parser == nil || !bytes.Equal(t.ending, bytesBefore(file, t.offset)) {
		t.restart(info.Size() - firstTail)
	}
	for tail := int64(firstTail); ; {
		read, err := t.parser.read(io.NewSectionReader(file, t.offset, info.Size()-t.offset))
		t.offset += read
		t.ending = bytesBefore(file, t.offset)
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
	t.parser, t.offset = newParser(t.detector), max(0, offset)
	t.parser.partial = offset > 0
}

func bytesBefore(file *os.File, offset int64) []byte {
	ending := make([]byte, min(offset, 512))
	n, _ := file.ReadAt(ending, offset-int64(len(ending))) // a short read will not compare equal
	return ending[:n]
}

// read adds the rows of r, and returns how many bytes they took. It leaves a last row that is half written.
func (p *parser) read(r io.Reader) (read int64, _ error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxRow)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		whole := atEOF && jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true))
		advance, line, err := bufio.ScanLines(data, whole)
		read += int64(advance)
		return advance, line, err
	})
	for lines.Scan() {
		p.add(lines.Bytes())
	}
	return read, lines.Err()
}
