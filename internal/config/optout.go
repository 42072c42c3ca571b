package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// An OptOut names the files that turn consultations off for a folder. A name is "" if none does.
type OptOut struct {
	All  string // says "enabled": false
	Auto string // says that, or "auto_consult": false
}

// FindOptOut reads the settings file of each of dirs, and of every folder above them.
func FindOptOut(dirs ...string) (OptOut, error) {
	var found OptOut
	seen := map[string]bool{"": true}
	for _, dir := range dirs {
		for ; !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			path := filepath.Join(dir, FileName)
			data, err := readFound(path)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err == nil {
				err = found.Add(path, data)
			}
			if err != nil {
				return found, err
			}
		}
	}
	return found, nil
}

// Add notes what one settings file turns off. Faults in its other keys do not matter here.
func (o *OptOut) Add(path string, data []byte) error {
	doc, err := parseDocument(path, data)
	if err != nil {
		return err
	}
	l := &loader{settings: defaults()}
	l.keys = keysOf(&l.settings)
	for _, a := range l.assignments(doc, doc.root, "") {
		if a.key.name != "enabled" && a.key.name != "auto_consult" {
			continue
		}
		if err := a.key.set(a.value, notByUser); err != nil {
			return fmt.Errorf("%s must be %w", a.where, err)
		}
		if on, _ := a.key.state(); on == false {
			o.Auto = path
			if a.key.name == "enabled" {
				o.All = path
			}
		}
	}
	return nil
}
