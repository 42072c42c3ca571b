package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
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

// LoadUser is Load for the user's own file alone.
func LoadUser() (Settings, error) {
	l := newLoader()
	l.applyUserFile()
	l.deriveDefaults()
	return l.result()
}

// Get returns a key's value in a form that [Set] reads: text as it is, and anything else as JSON. Like all JSON of the
// settings, it leaves out a provider's headers and query.
func (s Settings) Get(name string) (string, error) {
	k, unknown := lookUp(keysOf(&s), name)
	if unknown != nil {
		return "", unknown
	}
	encoded, err := json.Marshal(k.anySetting)
	if string(encoded) == "null" {
		return "", err
	}
	return hujson.Literal(encoded).String(), err
}

// Set writes a value to the user's file. The value is written as for a variable, or is a list or an object in JSON.
// It is checked by the parser that reads the file, and stored in that parser's own form.
func Set(name, value string) error {
	settings, _ := LoadUser() // A wrong value in the file may be the one that is being corrected.
	k, unknown := lookUp(keysOf(&settings), name)
	if unknown != nil {
		return unknown
	}
	if strings.TrimSpace(value) == "" {
		return fault.Invalid("`gemini-consult config unset "+k.name+"` brings back the default", "the value is empty")
	}
	if patterns, addsUp := k.anySetting.(*Setting[Patterns]); addsUp {
		patterns.Value = nil
	}
	in := input{text: value}
	parsed, err := jsonc.Parse([]byte(value))
	if err == nil && (parsed.Value.Kind() == '[' || parsed.Value.Kind() == '{') {
		in = inputOf(parsed, "")
	}
	if err := k.set(in, userFile); err != nil {
		return fault.Invalid("docs/settings.md lists the settings", "%s must be %v", k.name, err)
	}
	if meant := settings.Providers.Value.Misspelled(value); meant != "" && strings.HasSuffix(k.name, "model") {
		return fault.Invalid("write "+meant, "%.100q needs a colon after its provider", value)
	}
	var stored any = k.anySetting
	if k.name == "providers" {
		stored = settings.Providers.Value.withSecrets()
	}
	return editUserFile(func(file *jsonc.File) error {
		keys := spelling(&file.Root, k.name)
		if keys == nil {
			keys = strings.Split(k.name, ".")
		}
		return file.Set(stored, keys...)
	})
}

// Unset removes a key from the user's file, however often it is there.
func Unset(name string) error {
	k, unknown := lookUp(newLoader().keys, name)
	if unknown != nil {
		return unknown
	}
	return editUserFile(func(file *jsonc.File) error {
		for keys := spelling(&file.Root, k.name); keys != nil; keys = spelling(&file.Root, k.name) {
			group := jsonc.Find(&file.Root, keys[:len(keys)-1]...)
			file.Remove(group, jsonc.Index(group, keys[len(keys)-1]))
		}
		return nil
	})
}

// spelling returns the keys, as the file spells them, that lead to its last assignment of a setting, or nil if there
// is none. A file may use any case, and may write a group's member either nested or after a dot.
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
func editUserFile(edit func(*jsonc.File) error) error {
	path, err := UserFile()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	unlock, err := lockedfile.MutexAt(filepath.Join(filepath.Dir(path), ".lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	file, err := jsonc.Open(path)
	if err != nil {
		return err
	}
	if err := edit(file); err != nil || !file.Edited {
		return err
	}
	edited, err := file.Bytes()
	if err == nil {
		_, err = parse(path, edited)
	}
	if err == nil {
		err = paths.Replace(path, edited, 0)
	}
	if err != nil {
		return fault.Wrap(fault.BadSettings, err, "nothing was changed; fix "+path+", then try again")
	}
	return nil
}
