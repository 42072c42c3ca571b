package consult

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

//go:embed prompts
var prompts embed.FS

const defaultMode = "opinion"

func prompt(name string) string {
	text, err := prompts.ReadFile("prompts/" + name + ".md")
	if err != nil {
		// The names are constants, so this is a bug.
		panic(err)
	}
	return strings.TrimSpace(string(text))
}

// A mode is a kind of help: its instructions and how hard to think by default.
type mode struct{ name, instructions, thinking string }

// Modes lists the built-in modes and the user's own.
func Modes(settings config.Settings) []string { return slices.Sorted(maps.Keys(modeFolders(settings))) }

// modeFolders returns, by a mode's name, the folder that holds modes/NAME.md. The user's own replace the built-in ones.
func modeFolders(settings config.Settings) map[string]fs.FS {
	builtIn, _ := fs.Sub(prompts, "prompts")
	folders := map[string]fs.FS{}
	// If UserDir is "", its DirFS holds nothing.
	for _, folder := range []fs.FS{builtIn, os.DirFS(settings.UserDir)} {
		files, _ := fs.Glob(folder, "modes/*.md")
		for _, file := range files {
			if name := strings.TrimSuffix(filepath.Base(file), ".md"); modeName.MatchString(name) {
				folders[name] = folder
			}
		}
	}
	return folders
}

// modeName is safe as the name of a file.
var modeName = regexp.MustCompile(`^[a-zA-Z0-9][-\w]{0,199}$`)

// CheckModes returns the first fault in any mode's file.
func CheckModes(settings config.Settings) error {
	for _, name := range Modes(settings) {
		if _, err := loadMode(settings, name); err != nil {
			return err
		}
	}
	return nil
}

// loadMode reads a mode's file. It does so for each request, so that an edit needs no restart.
func loadMode(settings config.Settings, name string) (mode, error) {
	m, file := mode{name: name, thinking: "high"}, "modes/"+name+".md"
	folder := modeFolders(settings)[name]
	if folder == nil {
		return m, fault.Invalid("use one of "+strings.Join(Modes(settings), ", "), "there is no mode %.100q", name)
	}
	data, err := fs.ReadFile(folder, file)
	if err == nil {
		err = m.parse(data)
	}
	if err != nil {
		return m, fault.New(fault.BadSettings, filepath.Join(settings.UserDir, file)+": "+err.Error(),
			"fix or remove that file")
	}
	return m, nil
}

// parse reads Markdown whose front matter may set "thinking".
func (m *mode) parse(data []byte) error {
	text, err := text.Decode(data)
	if err != nil {
		return err
	}
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	if rest, ok := strings.CutPrefix(text, "---"); ok {
		var matter string
		if matter, text, ok = strings.Cut(rest, "\n---"); !ok {
			return errors.New("its front matter has no closing ---")
		}
		for line := range strings.Lines(matter) {
			if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(strings.TrimSpace(key), "thinking") {
				m.thinking = strings.ToLower(strings.Trim(value, " \t\n\"'"))
			}
		}
	}
	switch m.instructions = strings.TrimSpace(text); {
	case !slices.Contains(llm.Efforts(), m.thinking):
		return fmt.Errorf("thinking is %q, not one of %s", m.thinking, strings.Join(llm.Efforts(), ", "))
	case m.instructions == "":
		return errors.New("it holds no instructions")
	}
	return nil
}
