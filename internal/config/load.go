package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	appDir      = "gemini-consult"
	maxReported = 20 // remarks, or problems
)

// Sources says where the settings are, beside the user's file and the environment.
type Sources struct {
	ProjectRoot string // "" for no project
	File        string // --config

	// With ReplaceProjectFile, ProjectFile (nil for none) is read in place of the
	// working tree's file, so that a pull request cannot set up its own review.
	ReplaceProjectFile bool
	ProjectFile        []byte
}

// Load reads the settings. With an error, which is of kind "bad_settings", they
// are still usable: whatever could not be read keeps its earlier value.
func Load(sources Sources) (Settings, error) {
	l := &loader{settings: defaults(), setBy: map[string]layer{}}
	l.keys = keysOf(&l.settings)

	if dir, err := os.UserConfigDir(); err == nil {
		l.settings.UserDir = filepath.Join(dir, appDir)
		l.apply(userFile, l.fromFound(filepath.Join(l.settings.UserDir, FileName)))
	}
	var project []assignment
	switch path := filepath.Join(sources.ProjectRoot, FileName); {
	case sources.ReplaceProjectFile && sources.ProjectFile != nil:
		project = l.fromData(path+" (base revision)", sources.ProjectFile, nil)
	case !sources.ReplaceProjectFile && sources.ProjectRoot != "":
		project = l.fromFound(path)
	}
	if sources.File != "" {
		data, err := readFile(sources.File)
		l.apply(override, l.fromData(sources.File, data, err))
	}
	l.apply(override, l.fromEnvironment())
	// What a project may do depends on all that the user chose, so it goes last.
	for _, a := range project {
		l.applyProject(a)
	}
	l.deriveDefaults()

	l.settings.Remarks = shorten(l.settings.Remarks)
	if len(l.problems) > 0 {
		return l.settings, fault.New(fault.BadSettings, strings.Join(shorten(l.problems), "; "),
			"correct what the message names, or remove it to get the default, and start again; docs/settings.md lists the settings")
	}
	return l.settings, nil
}

// layer is where the user set a key: below the project's file, or above it.
type layer int

const (
	unset layer = iota
	userFile
	override
)

type loader struct {
	settings Settings
	keys     []key
	setBy    map[string]layer
	problems []string
}

func (l *loader) fail(err error) { l.problems = text.AppendNew(l.problems, err.Error()) }

func (l *loader) remark(format string, args ...any) {
	l.settings.Remarks = text.AppendNew(l.settings.Remarks, fmt.Sprintf(format, args...))
}

func shorten(lines []string) []string {
	if len(lines) <= maxReported {
		return lines
	}
	return append(lines[:maxReported], fmt.Sprintf("and %d more", len(lines)-maxReported))
}

func (l *loader) fromFound(path string) []assignment {
	data, err := readFound(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return l.fromData(path, data, err)
}

// fromData takes the outcome of reading path.
func (l *loader) fromData(path string, data []byte, err error) []assignment {
	var doc document
	if err == nil {
		doc, err = parseDocument(path, data)
	}
	if err != nil {
		l.fail(err)
		return nil
	}
	l.settings.Files = text.AppendNew(l.settings.Files, path)
	return l.assignments(doc, doc.root, "")
}

// unsetVariable matches a blank value, and the ${NAME} that Claude Code passes on
// when its settings name a variable that it does not have.
var unsetVariable = text.Regexp(`^\s*(\$\{[^{}]+\})?\s*$`)

// fromEnvironment has envconfig fill a twin of Settings that holds only text. Left
// to convert, it would fail on a blank variable and read 060 as octal.
func (l *loader) fromEnvironment() []assignment {
	keys := slices.DeleteFunc(slices.Clone(l.keys), func(k key) bool { return k.variable == "" })
	fields := make([]reflect.StructField, len(keys))
	for i, k := range keys {
		fields[i] = reflect.StructField{Name: k.variable, Type: reflect.TypeFor[string]()}
	}
	twin := reflect.New(reflect.StructOf(fields))
	if err := envconfig.Process("", twin.Interface()); err != nil {
		l.fail(err)
	}
	var found []assignment
	for i, k := range keys {
		if text := twin.Elem().Field(i).String(); !unsetVariable().MatchString(text) {
			found = append(found, assignment{k, written{text: text}, k.variable})
		}
	}
	return found
}

func (l *loader) apply(from layer, assignments []assignment) {
	for _, a := range assignments {
		value, err := a.key.parse(a.value)
		if err != nil {
			l.fail(fmt.Errorf("%s must be %w", a.where, err))
			if a.key.valid != "secret" {
				continue
			}
			value = a.value.text // dropping it would open a server that was meant to be locked
		}
		a.key.set(value)
		l.setBy[a.key.name] = from
	}
}

func (l *loader) applyProject(a assignment) {
	value, err := a.key.parse(a.value)
	_, addsUp := value.(Patterns)
	switch {
	case err != nil && a.key.project:
		l.fail(fmt.Errorf("%s must be %w", a.where, err))
	case a.key.name == "enabled" && value == false:
		l.settings.Enabled, l.settings.ProjectDisabled = false, true
	case a.key.name == "auto_consult" && value == false:
		l.settings.AutoConsult, l.settings.ProjectAutoOff = false, true
	case l.setBy[a.key.name] == override && !addsUp, err == nil && a.key.holds(value):
	case a.key.name == "auto_moments":
		asked := value.(Moments)
		l.settings.AutoMoments = slices.DeleteFunc(l.settings.AutoMoments, func(moment string) bool { return !slices.Contains(asked, moment) })
		if len(l.settings.AutoMoments) < len(asked) {
			l.remark("%s is partly ignored: a project cannot add a moment that you left out", a.where)
		}
	default:
		if reason := l.refusal(a.key, value); reason != "" {
			l.remark("%s is ignored: %s", a.where, reason)
		} else {
			a.key.set(value)
		}
	}
}

// refusal says why a project may not change k to value, or is "" if it may.
func (l *loader) refusal(k key, value any) string {
	byUser, allowed := l.setBy[k.name] != unset, l.settings.AllowedModels
	switch {
	case !k.project:
		return "a project cannot set it; use your own settings file or " + k.variable
	case byUser && value == true:
		return "a project cannot turn on what your own settings turn off"
	case byUser && k.name == "rate_limit_delay" && value.(Duration).Duration < l.settings.RateLimitDelay.Duration:
		return "a project cannot shorten your delay"
	case byUser && k.name == "max_history_entries" && value.(int) > l.settings.MaxHistoryEntries:
		return "a project cannot keep more history than you do"
	case k.name == "auto_evidence" && strings.Index(k.valid, value.(string)) > strings.Index(k.valid, l.settings.AutoEvidence):
		return "a project cannot send more evidence than you do"
	case k.valid == "model" && !isGemini(value.(string)):
		return "a project cannot choose another provider's model"
	case k.valid == "model" && !(isGemini(k.field.String()) && isGemini(l.settings.Model)):
		return "a project cannot choose Gemini in place of your provider"
	case k.valid == "model" && len(allowed) > 0 && !slices.Contains(allowed, value.(string)):
		return "that model is not in allowed_models"
	}
	return ""
}

// deriveDefaults fills in the defaults that depend on the machine or on other settings.
func (l *loader) deriveDefaults() {
	s := &l.settings
	if l.setBy["model"] == unset && len(s.AllowedModels) > 0 && !slices.Contains(s.AllowedModels, s.Model) {
		s.Model = s.AllowedModels[0]
	}
	s.AutoModel = cmp.Or(s.AutoModel, s.Model)
	if s.StateDir == "" {
		dir, err := userStateDir()
		if err != nil {
			l.remark("no history will be kept, since %v; set GEMINI_STATE_DIR", err)
			return
		}
		s.StateDir = filepath.Join(dir, appDir)
	}
	if s.ImageDir == "" {
		s.ImageDir = filepath.Join(s.StateDir, "images")
	}
}

func userStateDir() (string, error) {
	switch dir := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(dir):
		return dir, nil
	case runtime.GOOS == "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	case runtime.GOOS == "windows":
		return os.UserCacheDir() // %LocalAppData%
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
