package configfile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"
)

// A Use is a way in which files come to be sent. Each is less wanted than the
// one before, so a folder that opts out of one also opts out of those after it.
type Use int

// The uses.
const (
	Named     Use = iota // the user or their client asked for it
	Explored             // the model looked for it
	Automatic            // it did so in a consultation that nobody asked for
	Evidence             // its diff goes with such a consultation
)

// An OptOut names the files that turn something off for a folder. A name is "" if none does.
type OptOut struct {
	All      string // says "enabled": false
	Explore  string // says "explore": false
	Auto     string // says "auto_consult": false
	Evidence string // says "auto_evidence": "reply"
}

// Forbids returns the setting that forbids a use, or "".
func (o OptOut) Forbids(use Use) string {
	switch {
	case o.All != "":
		return `"enabled": false`
	case o.Explore != "" && use >= Explored:
		return `"explore": false`
	case o.Auto != "" && use >= Automatic:
		return `"auto_consult": false`
	case o.Evidence != "" && use >= Evidence:
		return `"auto_evidence": "reply"`
	}
	return ""
}

// FindOptOut reads the settings file of each of dirs, and of every folder above
// them. It also returns the folders that have one.
func FindOptOut(dirs ...string) (found OptOut, folders []string, _ error) {
	seen := map[string]bool{"": true}
	for _, dir := range dirs {
		for ; !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			path := filepath.Join(dir, Name)
			data, err := ReadFound(path)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err == nil {
				err = found.Add(path, data)
			}
			if err != nil {
				return found, folders, err
			}
			folders = append(folders, dir)
		}
	}
	return found, folders, nil
}

// Add notes what one settings file turns off, in whatever case its keys are
// written. Faults in its other keys do not matter here.
func (o *OptOut) Add(path string, data []byte) error {
	doc, err := Parse(path, data)
	if err != nil {
		return err
	}
	switches := map[string]*string{"enabled": &o.All, "explore": &o.Explore, "auto_consult": &o.Auto}
	for _, member := range doc.Root.Members {
		key := strings.ToLower(member.Name.Value.(hujson.Literal).String())
		value := string(member.Value.Pack())
		if literal, ok := member.Value.Value.(hujson.Literal); ok {
			value = strings.TrimSpace(literal.String())
		}
		if key == "auto_evidence" && strings.EqualFold(value, "reply") {
			o.Evidence = path
		}
		if switches[key] == nil || value == "" || member.Value.Value.Kind() == 'n' {
			continue
		}
		on, err := Switch(value)
		if err != nil {
			return fmt.Errorf("%s: %s must be %w", doc.Line(member), key, err)
		}
		if !on {
			*switches[key] = path
		}
	}
	return nil
}
