package transport

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"regexp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxResponse is far above any answer or image.
const maxResponse = 64 << 20

// Objects yields the JSON objects of a response as they arrive. They may be
// server-sent events, a list or bare: Google ends a stream of events with a bare error.
//
// A response that passes maxResponse ends in a fault that is not retried, because
// a model that could not stop once would probably be paid for the same again.
func Objects(body io.ReadCloser) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		decoder := json.NewDecoder(FilterLines(http.MaxBytesReader(nil, body, maxResponse), eventData))
		for {
			var value json.RawMessage
			err := decoder.Decode(&value)
			if errors.Is(err, io.EOF) {
				return
			}
			if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
				yield(nil, fault.New(fault.UnreadableReply, "the response had not ended after 64 MB, so it was stopped",
					"set max_output_tokens, or ask another model"))
				return
			}
			objects := []json.RawMessage{value}
			if err == nil && value[0] == '[' {
				objects = nil
				err = json.Unmarshal(value, &objects)
			}
			if err != nil {
				yield(nil, fmt.Errorf("reading the response: %w", err))
				return
			}
			for _, object := range objects {
				if !yield(object, nil) {
					return
				}
			}
		}
	}
}

// eventData returns a line without the framing of server-sent events.
func eventData(line []byte) []byte {
	line = bytes.TrimLeft(bytes.TrimPrefix(line, []byte("data:")), " ")
	if text.HasAnyPrefix(string(line[:min(len(line), 6)]), ":", "event:", "id:", "retry:", "[DONE]") {
		return nil
	}
	return line
}

// FilterLines returns a reader that gives what filter makes of each line of r.
func FilterLines(r io.Reader, filter func(line []byte) []byte) io.Reader {
	return &lineFilter{lines: bufio.NewReader(r), filter: filter}
}

type lineFilter struct {
	lines   *bufio.Reader
	filter  func([]byte) []byte
	pending []byte
	err     error
}

func (f *lineFilter) Read(buffer []byte) (int, error) {
	for len(f.pending) == 0 {
		if f.err != nil {
			return 0, f.err
		}
		f.pending, f.err = f.lines.ReadBytes('\n')
		f.pending = f.filter(f.pending)
	}
	n := copy(buffer, f.pending)
	f.pending = f.pending[n:]
	return n, nil
}

var markup = regexp.MustCompile(`(?is)<script.*?</script>|<style.*?</style>|<[^>]*>`)

// refuseWebPage returns a fault if a 200 or a 403 is a page of HTML, such as a proxy's. Such a page must not pass
// for an empty answer or a bad key. If the result is nil, the body can still be read whole.
func refuseWebPage(response *http.Response) error {
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusForbidden {
		return nil
	}
	body := bufio.NewReader(response.Body)
	response.Body = io.NopCloser(body)
	// If Peek fails, the next read meets the same error.
	if first, _ := body.Peek(1); string(first) != "<" {
		return nil
	}
	words := text.Shorten(text.OneLine(markup.ReplaceAllString(string(ErrorBody(response)), " ")), 300)
	return fault.New(fault.Network,
		fmt.Sprintf("a web page answered in place of the API (%d): %s", response.StatusCode, words),
		"check the API's address, and whether a proxy or the network blocks it or wants you to sign in")
}
