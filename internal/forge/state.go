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
)

const (
	// stateMarker opens the summary's second line, which holds the state as JSON, in gzip and base64.
	stateMarker   = report.Marker + ":state 1 "
	stateBytes    = 40_000
	unpackedBytes = 16 << 20
)

// packState returns the state as a hidden line of a comment, and whether all its findings are in it.
func packState(state finding.State) (line string, whole bool) {
	records := len(state.Records)
	for {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		_ = json.NewEncoder(zipper).Encode(state) // plain values, into memory
		_ = zipper.Close()
		encoded := base64.StdEncoding.EncodeToString(packed.Bytes())
		smaller, shrinks := state.Smaller()
		if len(encoded) <= stateBytes || !shrinks {
			return stateMarker + encoded + " -->", len(state.Records) == records
		}
		state = smaller
	}
}

// unpackState reads the state in a summary. One that has none gives the empty state.
func unpackState(summary string) (finding.State, error) {
	_, rest, _ := strings.Cut(summary, "\n")
	rest, found := strings.CutPrefix(rest, stateMarker)
	if !found {
		return finding.State{}, nil
	}
	encoded, _, _ := strings.Cut(rest, " ")
	unzipper, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		return finding.State{}, err
	}
	data, err := io.ReadAll(io.LimitReader(unzipper, unpackedBytes))
	var state finding.State
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	if err != nil {
		return finding.State{}, err
	}
	return state, nil
}
