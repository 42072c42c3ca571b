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

// loadMode reads the user's file each time, so that an edit needs no restart.
func loadMode(settings config.Settings, name string) (mode, error) {
	if modeName.MatchString(name) {
		if settings.UserDir != "" {
			path := filepath.Join(settings.UserDir, "modes", name+".md")
			if m, err := readMode(name, path); err == nil {
				return m, nil
			} else if !errors.Is(err, fs.ErrNotExist) {
				return mode{}, fault.New(fault.BadSettings, fmt.Sprintf("%s: %v", path, err), "fix or remove that file")
			}
		}
		if text, err := prompts.ReadFile("prompts/modes/" + name + ".md"); err == nil {
			return parseMode(name, string(text))
		}
	}
	short, _ := text.Shorten(name, 100)
	return mode{}, fault.Invalid("use one of "+strings.Join(Modes(settings), ", "), "there is no mode %q", short)
}

func readMode(name, path string) (mode, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return mode{}, err
	}
	text, err := text.Decode(data)
	if err != nil {
		return mode{}, err
	}
	return parseMode(name, text)
}

// parseMode reads Markdown whose front matter may set "thinking".
func parseMode(name, text string) (mode, error) {
	m := mode{name: name, thinking: "high"}
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	if rest, ok := strings.CutPrefix(text, "---"); ok {
		var matter string
		if matter, text, ok = strings.Cut(rest, "\n---"); !ok {
			return mode{}, errors.New("its front matter has no closing ---")
		}
		for line := range strings.Lines(matter) {
			if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(strings.TrimSpace(key), "thinking") {
				m.thinking = strings.ToLower(strings.Trim(value, " \t\n\"'"))
			}
		}
	}
	switch m.instructions = strings.TrimSpace(text); {
	case !slices.Contains(llm.Efforts(), m.thinking):
		return mode{}, fmt.Errorf("thinking is %q, not one of %s", m.thinking, strings.Join(llm.Efforts(), ", "))
	case m.instructions == "":
		return mode{}, errors.New("it holds no instructions")
	}
	return m, nil
}

// tagged marks text off from what surrounds it; it is empty for empty text.
func tagged(tag, text string) string {
	if text == "" {
		return ""
	}
	return "<" + tag + ">\n" + text + "\n</" + tag + ">\n"
}
