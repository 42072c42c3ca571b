package forge

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	// stateMarker opens the second line of our comments, which holds a state as JSON, in gzip and base64.
	// The summary has the whole state, and the first comment of a thread has a copy of its finding's record.
	stateMarker = report.Marker + ":state 1 "

	summaryStateBytes = 40_000
	threadStateBytes  = 8_000
	unpackedBytes     = 16 << 20
)

// packState returns the state as a hidden line of about limit bytes at most, and the number of open or dismissed
// findings that it had to leave out.
func packState(state finding.State, limit int) (line string, lost int) {
	lost = countLive(state)
	for {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		// Encoding a State into memory cannot fail.
		_ = json.NewEncoder(zipper).Encode(state)
		_ = zipper.Close()
		encoded := base64.StdEncoding.EncodeToString(packed.Bytes())
		smaller, shrinks := state.Smaller()
		if len(encoded) <= limit || !shrinks {
			return stateMarker + encoded + " -->", lost - countLive(state)
		}
		state = smaller
	}
}

// live reports whether people can still act on a finding, by dismissing it or by taking that back.
func live(r finding.Record) bool { return r.Status == finding.Open || r.Status == finding.Dismissed }

func countLive(state finding.State) int {
	return len(text.Filter(state.Records, live))
}

// unpackState reads the state in one of our comments. A comment that has none gives the empty state.
func unpackState(body string) (state finding.State, err error) {
	_, rest, _ := strings.Cut(body, "\n")
	rest, found := strings.CutPrefix(rest, stateMarker)
	if !found {
		return state, nil
	}
	encoded, _, _ := strings.Cut(rest, " ")
	unzipper, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		return state, err
	}
	data, err := io.ReadAll(io.LimitReader(unzipper, unpackedBytes))
	if err != nil {
		return state, err
	}
	if err := json.Unmarshal(data, &state); err != nil {
		return finding.State{}, err
	}
	return state, nil
}
