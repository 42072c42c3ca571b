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
// the longest lists, which have their most important items first. The first note then says where to find the rest.
func fit(result any) []byte {
	encoded, _ := text.CompactJSON(result)
	if utf8.RuneCount(encoded) <= maxResult {
		return encoded
	}
	whole, _ := text.CompactJSON(withCutNote(result))
	for keep := maxResult; keep > 100 && utf8.RuneCount(encoded) > maxResult; keep = keep * 9 / 10 {
		encoded = shorten(whole, keep, keep/200)
	}
	return encoded
}

func withCutNote(result any) any {
	note := fmt.Sprintf("This result was cut to %d characters. ", maxResult)
	switch r := result.(type) {
	case consult.Result:
		rest := "It was not stored, so ask for less at a time."
		if r.Stored {
			rest = fmt.Sprintf("For all of it, read the resource %s%s or run `gemini-consult history show %[2]s`.",
				consultationURI, r.ConsultationID)
		}
		r.Notes = append([]string{note + rest}, r.Notes...)
		return r
	case reviewResult:
		note += "In full: " + r.Verdict() + " Review fewer paths, or run `gemini-consult review`."
		r.Notes = append([]string{note}, r.Notes...)
	}
	return result
}

// shorten copies valid JSON, with at most that many characters in each string and items in each list.
func shorten(whole []byte, characters, items int) []byte {
	var short bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewReader(whole)), jsontext.NewEncoder(&short)
	for {
		container, read := decoder.StackIndex(decoder.StackDepth())
		if container == '[' && int(read) > items && decoder.PeekKind() != ']' {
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
	}
}
