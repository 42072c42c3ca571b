package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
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
	// A wrong value in the file may be the one that is being corrected.
	settings, _ := LoadUser()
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
	if err := settings.Providers.Value.CheckSpelling(value); err != nil && strings.HasSuffix(k.name, "model") {
		return err
	}
	var stored any = k.anySetting
	if k.name == "providers" {
		// The user's file keeps the secrets that Providers.MarshalJSON leaves out.
		stored = map[string]Provider(settings.Providers.Value)
	}
	return editUserFile(func(file *jsonc.File) error {
		// A file may spell a key in any case, and nested or with a dot. Its last spelling is the one that counts.
		path := strings.Split(k.name, ".")
		for _, a := range newLoader().assignments(file, nil) {
			if a.key.name == k.name {
				path = a.path
			}
		}
		return file.Set(stored, path...)
	})
}

// Unset removes a key from the user's file, however often it is there.
func Unset(name string) error {
	k, unknown := lookUp(newLoader().keys, name)
	if unknown != nil {
		return unknown
	}
	return editUserFile(func(file *jsonc.File) error {
		for _, a := range newLoader().assignments(file, nil) {
			for a.key.name == k.name && jsonc.Find(&file.Root, a.path...) != nil {
				file.Delete(a.path...)
			}
		}
		return nil
	})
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
	edited, err := text.EncodeLike(file.Saved, string(file.Root.Pack()))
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
