package gemini

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A Source is a page that Google Search gave Gemini.
type Source struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

// Searches is what the CLI's transcript says of a session's web searches.
type Searches struct {
	Count   int
	Failed  int
	Sources []Source
}

// Searches reads the transcript: ACP does not carry the sources, and the
// model's own word for them could be made up.
func (s *Session) Searches() (Searches, error) {
	for _, file := range s.process.house.transcripts() {
		if isTranscriptOf(file, s.id) {
			transcript, err := os.ReadFile(file)
			return parseSearches(transcript), err
		}
	}
	return Searches{}, errors.New("the Gemini CLI kept no transcript")
}

func parseSearches(transcript []byte) Searches {
	var (
		searches Searches
		seen     = map[string]bool{} // a message is written again each time it changes
		listed   = regexp.MustCompile(`(?m)^\[\d+\] (.*) \((https?://\S+)\)$`)
	)
	for line := range bytes.Lines(transcript) {
		var record struct {
			ToolCalls []struct {
				ID, Name string
				Result   []struct {
					FunctionResponse struct{ Response struct{ Output string } }
				}
			}
		}
		_ = json.Unmarshal(line, &record) // other records have other shapes
		for _, call := range record.ToolCalls {
			if call.Name != searchTool || len(call.Result) == 0 || seen[call.ID] {
				continue
			}
			seen[call.ID] = true
			searches.Count++
			output := call.Result[0].FunctionResponse.Response.Output
			if output == "" || strings.HasPrefix(output, "Error") {
				searches.Failed++
			}
			// The CLI appends its list last, after the query and the search model's text.
			list := strings.LastIndex(output, "\n\nSources:\n")
			if list < 0 || list < strings.LastIndex(output, "<untrusted_context") {
				continue
			}
			for _, match := range listed.FindAllStringSubmatch(output[list:], -1) {
				if source := (Source{Title: match[1], URL: match[2]}); !slices.Contains(searches.Sources, source) {
					searches.Sources = append(searches.Sources, source)
				}
			}
		}
	}
	return searches
}
