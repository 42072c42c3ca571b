package consult

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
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
	number, inDays := strings.CutSuffix(written, "d")
	if count, err := strconv.ParseFloat(number, 64); err == nil && inDays {
		written = fmt.Sprintf("%fh", 24*count)
	} else if err == nil {
		written += "s"
	}
	parsed, err := time.ParseDuration(written)
	if err != nil || parsed != 0 && (parsed < least || parsed > most) {
		return 0, fault.Invalid("give seconds, or a time such as 30m, 2h or 1d", "%s must be from %v to %v, and is %.100q", name, least, most, string(d))
	}
	return parsed, nil
}
