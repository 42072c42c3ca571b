package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/paths"
)

// UserFile returns the path of the user's own settings file, which need not exist.
func UserFile() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, appDir, FileName), err
}

// Keys lists the keys that a file may set.
func Keys() (names []string) {
	for _, k := range newLoader().keys {
		if k.name != "-" {
			names = append(names, k.name)
		}
	}
	return names
}

// LoadUser is Load for the user's own file alone.
func LoadUser() (Settings, error) {
	l := newLoader()
	l.applyUserFile()
	l.deriveDefaults()
	return l.result()
}

// lookUp finds a key by a name that the user typed.
func (s *Settings) lookUp(name string) (key, error) {
	keys := keysOf(s)
	at := slices.IndexFunc(keys, func(k key) bool { return strings.EqualFold(k.name, name) && name != "-" })
	if at < 0 {
		return key{}, fault.Invalid(suggest(keys, name), "unknown key %.60q", name)
	}
	return keys[at], nil
}

// Get returns a key's value in a form that [Set] reads: text as it is, and anything else as JSON.
func (s Settings) Get(name string) (string, error) {
	k, err := s.lookUp(name)
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(k.anySetting)
	if literal := hujson.Literal(encoded); literal.Kind() == '"' {
		return literal.String(), err
	} else if literal.Kind() == 'n' {
		return "", err
	}
	return string(encoded), err
}

// Set writes a value to the user's file. The value is written as for a variable, or is a list or an object in JSON.
// It is checked by the parser that reads the file, and stored in that parser's own form.
func Set(name, value string) error {
	settings, _ := LoadUser() // A wrong value in the file may be the one that is being corrected.
	k, err := settings.lookUp(name)
	if err != nil {
		return err
	}
	if strings.TrimSpace(value) == "" {
		return fault.Invalid("`gemini-consult config unset "+k.name+"` brings back the default", "the value is empty")
	}
	if patterns, addsUp := k.anySetting.(*Setting[Patterns]); addsUp {
		patterns.Value = nil
	}
	in := input{text: value}
	if parsed, err := jsonc.Parse([]byte(value)); err == nil && strings.ContainsAny(value[:1], "[{") {
		in = inputOf(parsed, "")
	}
	if err := k.set(in, userFile); err != nil {
		return fault.Invalid("docs/settings.md lists the settings", "%s must be %v", k.name, err)
	}
	return editUserFile(func(file *jsonc.File) error {
		keys := spelling(&file.Root, k.name)
		if keys == nil {
			keys = strings.Split(k.name, ".")
		}
		return file.Set(k.anySetting, keys...)
	})
}

// Unset removes a key from the user's file, however often it is there.
func Unset(name string) error {
	k, err := new(Defaults()).lookUp(name)
	if err != nil {
		return err
	}
	return editUserFile(func(file *jsonc.File) error {
		for keys := spelling(&file.Root, k.name); keys != nil; keys = spelling(&file.Root, k.name) {
			group := jsonc.Find(&file.Root, keys[:len(keys)-1]...)
			file.Remove(group, jsonc.Index(group, keys[len(keys)-1]))
		}
		return nil
	})
}

// spelling returns the path of keys under which a file last gives a setting, or nil. The file may write them in any
// case, and a group's member either nested or after a dot.
func spelling(value *hujson.Value, name string) []string {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return nil
	}
	for _, member := range slices.Backward(object.Members) {
		written := member.Name.Value.(hujson.Literal).String()
		if strings.EqualFold(written, name) {
			return []string{written}
		}
		if rest, ok := strings.CutPrefix(name, strings.ToLower(written)+"."); ok {
			if inner := spelling(jsonc.Find(value, written), rest); inner != nil {
				return append([]string{written}, inner...)
			}
		}
	}
	return nil
}

// editUserFile changes nothing unless the file can be read both before and after the edit.
func editUserFile(edit func(*jsonc.File) error) (err error) {
	defer func() {
		if err != nil {
			err = fault.Wrap(fault.BadSettings, err, "nothing was changed; fix that, then try again")
		}
	}()
	path, err := UserFile()
	if err != nil {
		return err
	}
	file, err := jsonc.Open(path)
	if err != nil {
		return err
	}
	if err := edit(file); err != nil || !file.Edited {
		return err
	}
	edited, err := file.Bytes()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if _, err := parse(path, edited); err != nil {
		return err
	}
	return paths.Replace(path, edited, 0)
}
