package consult

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// A Duration is a time as a caller wrote it: seconds, or with a unit, as in "30m".
type Duration string

// UnmarshalJSON takes a number as well as a string.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(d)) != nil {
		*d = Duration(data)
	}
	return nil
}

// parse returns zero for a duration that was not given.
func (d Duration) parse(name string, least, most time.Duration) (time.Duration, error) {
	written := cmp.Or(string(d), "0")
	if _, err := strconv.ParseFloat(written, 64); err == nil {
		written += "s"
	}
	parsed, err := time.ParseDuration(written)
	if err != nil || parsed != 0 && (parsed < least || parsed > most) {
		return 0, fault.Invalid("give seconds, or a time such as 30m or 2h", "%s must be from %v to %v, and is %.100q", name, least, most, string(d))
	}
	return parsed, nil
}
