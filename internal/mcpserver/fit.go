package mcpserver

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxResult is the most characters that an MCP client gets in one result. REST callers get a result whole.
const maxResult = 40_000

// fit encodes a result in at most maxResult characters. It cuts the middle out of the longest strings and the end off
// the longest lists, which have their most important items first. The first note then says that the result was cut.
func fit(result any) []byte {
	encoded, _ := text.CompactJSON(result)
	if utf8.RuneCount(encoded) <= maxResult {
		return encoded
	}
	note := fmt.Sprintf("This result was cut to %d characters.", maxResult)
	switch r := result.(type) {
	case consult.Result:
		rest := " It was not stored, so ask for less at a time."
		if r.Stored {
			rest = fmt.Sprintf(" For all of it, read the resource %s%s or run `gemini-consult history show %[2]s`.",
				consultationURI, r.ConsultationID)
		}
		note += rest
	case reviewResult:
		note += " In full: " + r.Verdict() + " Review fewer paths, or run `gemini-consult review`."
		// Findings that do not count must not take the space of open ones. The note gives their numbers.
		r.Unverified, r.Refuted, r.Older, r.Dismissed, r.Fixed = nil, nil, nil, nil, nil
	}
	whole, _ := text.CompactJSON(result)
	for keep := maxResult; keep > 100 && utf8.RuneCount(encoded) > maxResult; keep = keep * 9 / 10 {
		encoded = shorten(whole, keep, 1+keep/200, note)
	}
	return encoded
}

// shorten copies valid JSON. It cuts each string to the given number of characters, and each list to the given number
// of items. It adds note at the start of the list of notes.
func shorten(whole []byte, characters, items int, note string) []byte {
	var short bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewReader(whole)), jsontext.NewEncoder(&short)
	for {
		container, read := decoder.StackIndex(decoder.StackDepth())
		if container == '[' && int(read) >= items && decoder.PeekKind() != ']' {
			_ = decoder.SkipValue()
			continue
		}
		token, err := decoder.ReadToken()
		if err != nil {
			return bytes.TrimSpace(short.Bytes())
		}
		if token.Kind() == '"' {
			token = jsontext.String(text.Shorten(token.String(), characters))
		}
		_ = encoder.WriteToken(token)
		if token.Kind() == '[' && decoder.StackPointer() == "/notes" {
			_ = encoder.WriteToken(jsontext.String(note))
		}
	}
}
