package geminicli

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// A transcript is what the CLI's own record says of a session. It serves where
// there is no relay: ACP carries neither the number of calls nor the sources.
type transcript struct {
	turns    int
	searches []search
}

type search struct {
	sources []llm.Source
	failure *fault.Error
}

// hasTranscript reports whether file is the session's transcript, whose name holds the start of the id.
func (s *session) hasTranscript(file string) bool {
	return s.id != "" && strings.Contains(filepath.Base(file), s.id[:min(8, len(s.id))])
}

// transcript returns what the CLI's transcript has gained since the last call.
func (s *session) transcript() (transcript, error) {
	for _, file := range s.process.workDir.transcripts() {
		if s.hasTranscript(file) {
			data, err := os.ReadFile(file)
			return parseTranscript(data, s.seen), err
		}
	}
	return transcript{}, errors.New("the Gemini CLI kept no transcript")
}

// parseTranscript skips the records whose ids are in seen, and adds the other ids to seen.
// The CLI writes a message again each time that it changes.
func parseTranscript(data []byte, seen map[string]bool) (t transcript) {
	for line := range bytes.Lines(data) {
		var record struct {
			ID, Type  string
			ToolCalls []struct {
				ID, Name string
				Result   []struct {
					FunctionResponse struct {
						Response struct{ Output, Error string }
					}
				}
			}
		}
		// Records of other kinds have other shapes, and are left empty.
		_ = json.Unmarshal(line, &record)
		if record.Type == "gemini" && !seen[record.ID] {
			seen[record.ID] = true
			t.turns++
		}
		for _, call := range record.ToolCalls {
			if call.Name == searchTool && len(call.Result) > 0 && !seen[call.ID] {
				seen[call.ID] = true
				result := call.Result[0].FunctionResponse.Response
				t.searches = append(t.searches, parseSearch(result.Output, result.Error))
			}
		}
	}
	return t
}

var listedSource = regexp.MustCompile(`(?m)^\[\d+\] (.*) \((https?://\S+)\)$`)

func parseSearch(output, failure string) search {
	if output == "" || strings.HasPrefix(output, "Error") {
		return search{failure: fault.New(fault.Unavailable, output+failure, "ask again later")}
	}
	// The CLI appends its list last, after the query and the search model's text.
	list := strings.LastIndex(output, "\n\nSources:\n")
	if list < 0 || list < strings.LastIndex(output, "<untrusted_context") {
		return search{}
	}
	var s search
	for _, match := range listedSource.FindAllStringSubmatch(output[list:], -1) {
		s.sources = append(s.sources, llm.Source{Title: match[1], URL: match[2]})
	}
	return s
}
