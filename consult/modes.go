package consult

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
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
		panic(err) // the names are constants
	}
	return strings.TrimSpace(string(text))
}

// A mode is a kind of help: its instructions and how hard to think by default.
type mode struct{ name, instructions, thinking string }

// Modes lists the built-in modes and the user's own.
func Modes(settings config.Settings) []string {
	files, _ := fs.Glob(prompts, "prompts/modes/*.md")
	if settings.UserDir != "" {
		own, _ := fs.Glob(os.DirFS(settings.UserDir), "modes/*.md")
		files = append(files, own...)
	}
	var names []string
	for _, file := range files {
		if name := strings.TrimSuffix(filepath.Base(file), ".md"); modeName.MatchString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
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

// loadMode returns the user's own mode of that name, or else the built-in one. The user's file is read each time, so
// that an edit needs no restart.
func loadMode(settings config.Settings, name string) (mode, error) {
	if modes := Modes(settings); !slices.Contains(modes, name) {
		return mode{}, fault.Invalid("use one of "+strings.Join(modes, ", "), "there is no mode %.100q", name)
	}
	path := filepath.Join(settings.UserDir, "modes", name+".md")
	data, err := []byte(nil), fs.ErrNotExist
	if settings.UserDir != "" {
		data, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		data, err = prompts.ReadFile("prompts/modes/" + name + ".md")
	}
	m := mode{name: name, thinking: "high"}
	if err == nil {
		err = m.parse(data)
	}
	if err != nil {
		return mode{}, fault.New(fault.BadSettings, path+": "+err.Error(), "fix or remove that file")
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
