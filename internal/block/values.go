package block

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// A Line is a line number as a model writes it: 42, "42" or "42-44". Anything
// else is 0, since the quote places a claim and the line only breaks ties.
type Line int32

// UnmarshalJSON implements json.Unmarshaler.
func (n *Line) UnmarshalJSON(data []byte) error {
	_, _ = fmt.Sscanf(strings.Trim(string(data), `"[L+-`), "%d", n)
	*n = max(*n, 0)
	return nil
}

// Texts is a list of strings as a model writes it. One value stands for a list
// of one, and an item that is no string is kept as its JSON.
type Texts []string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Texts) UnmarshalJSON(data []byte) error {
	items := []json.RawMessage{data}
	if bytes.HasPrefix(data, []byte("[")) {
		items = nil
		// The decoder has already checked that data is valid JSON.
		_ = json.Unmarshal(data, &items)
	}
	for _, item := range items {
		var written string
		if json.Unmarshal(item, &written) != nil {
			written = string(item)
		}
		if written != "" {
			*t = append(*t, written)
		}
	}
	return nil
}
