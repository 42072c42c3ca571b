package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kelseyhightower/envconfig"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	appDir         = "gemini-consult"
	maxReported    = 20 // remarks, or problems
	shortestSecret = 32
)

// Sources says where the settings are, beside the user's file and the environment.
type Sources struct {
	ProjectRoot string // "" for no project
	File        string // --config
	// CallerRoot is the root of one request, if that is another worktree or repository. Its file is read after the
	// project's.
	CallerRoot string
	// Around are further folders whose files may limit what is sent, such as those above the project.
	Around []string

	// With ReplaceProjectFile, ProjectFile (nil for none) is read in place of the
	// working tree's file, so that a pull request cannot set up its own review.
	ReplaceProjectFile bool
	ProjectFile        []byte
}

// Load reads the settings. With an error, which is of kind "bad_settings", they
// are still usable: whatever could not be read keeps its earlier value.
func Load(sources Sources) (Settings, error) {
	l := newLoader()
	l.applyUserFile()
	var project []assignment
	path := filepath.Join(sources.ProjectRoot, FileName)
	switch {
	case sources.ReplaceProjectFile && sources.ProjectFile != nil:
		project = l.fromData(path+" (base revision)", sources.ProjectFile, nil)
	case !sources.ReplaceProjectFile && sources.ProjectRoot != "":
		project = l.fromFound(path)
	}
	if sources.CallerRoot != "" && sources.CallerRoot != sources.ProjectRoot {
		project = append(project, l.fromFound(filepath.Join(sources.CallerRoot, FileName))...)
	}
	if sources.File != "" {
		data, err := readFile(sources.File)
		l.apply(override, l.fromData(sources.File, data, err))
	}
	l.applyEnvironment()
	// What a project may do depends on all that the user chose, so it goes last.
	for _, a := range project {
		l.applyProject(a)
	}
	for _, dir := range sources.Around {
		path := filepath.Join(dir, FileName)
		if data, err := readFound(path); !errors.Is(err, fs.ErrNotExist) {
			l.applyLimits(path, data, err)
		}
	}
	l.deriveDefaults()
	return l.result()
}

func (l *loader) applyUserFile() {
	if path, err := UserFile(); err == nil {
		l.settings.UserDir = filepath.Dir(path)
		l.apply(userFile, l.fromFound(path))
	}
}

// LimitsIn returns the defaults as one project file limits them. Faults in its other keys are not reported.
func LimitsIn(path string, data []byte) (Settings, error) {
	l := newLoader()
	l.applyLimits(path, data, nil)
	return l.result()
}

// applyLimits applies only the limitKeys of a file. data and err are the outcome of reading it.
func (l *loader) applyLimits(path string, data []byte, err error) {
	var doc document
	if err == nil {
		doc, err = parse(path, data)
	}
	if err != nil {
		l.fail(err)
		return
	}
	scratch := loader{keys: l.keys} // it takes the errors in keys that do not count here
	remarks := l.settings.Remarks
	for _, a := range scratch.assignments(doc, doc.Root, "") {
		problems := len(l.problems)
		if slices.Contains(limitKeys, a.key.name) {
			l.applyProject(a)
		}
		// A fault in a key that concerns only automatic consultations turns those off, and leaves the rest working.
		if len(l.problems) > problems && strings.HasPrefix(a.key.name, "auto_") {
			remarks = append(remarks, "automatic consultations are off, because "+l.problems[problems])
			l.problems, l.settings.AutoConsult.Value, l.settings.ProjectAutoOff = l.problems[:problems], false, true
		}
	}
	l.settings.Remarks = remarks
}

func newLoader() *loader {
	l := &loader{settings: Defaults()}
	l.keys = keysOf(&l.settings)
	return l
}

func (l *loader) result() (Settings, error) {
	l.settings.Remarks = shorten(l.settings.Remarks)
	if len(l.problems) > 0 {
		return l.settings, fault.New(fault.BadSettings, strings.Join(shorten(l.problems), "; "),
			"correct what the message names, or remove it to get the default, and start again; "+
				"docs/settings.md lists the settings")
	}
	return l.settings, nil
}

type loader struct {
	settings Settings
	keys     []key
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
		doc, err = parse(path, data)
	}
	if err != nil {
		l.fail(err)
		return nil
	}
	l.settings.Files = text.AppendNew(l.settings.Files, path)
	return l.assignments(doc, doc.Root, "")
}

func (l *loader) apply(from layer, assignments []assignment) {
	for _, a := range assignments {
		if err := a.key.set(a.value, from); err != nil {
			l.fail(fmt.Errorf("%s must be %w", a.where, err))
		}
	}
}

func (l *loader) applyEnvironment() {
	// There is no prefix, because with one envconfig would also read a bare DEBUG or MODEL.
	if err := envconfig.Process("", &l.settings); err != nil {
		l.fail(err)
	}
	for _, k := range l.keys {
		if _, from := k.state(); from.variableErr != nil {
			l.fail(fmt.Errorf("%s must be %w", k.variable, from.variableErr))
		}
	}
	// A short secret is kept: dropping it would open a server that was meant to be locked.
	if secret := l.settings.AuthSecretKey.Value; secret != "" && utf8.RuneCountInString(secret) < shortestSecret {
		l.fail(fmt.Errorf("GEMINI_AUTH_SECRET_KEY must be at least %d characters, "+
			"such as the output of `openssl rand -hex 32`", shortestSecret))
	}
}

// deriveDefaults fills in the defaults that depend on the machine or on other settings.
func (l *loader) deriveDefaults() {
	s := &l.settings
	if !s.Model.given {
		// Follow the model that the Gemini CLI is set to use.
		model, err := modelName(gemini.PreferredModel(os.Getenv))
		if err == nil && llm.Provider(model) == "" && s.Allows(model) {
			s.Model.Value = model
		}
	}
	if s.Model.setBy == notByUser && !s.Allows(s.Model.Value) {
		s.Model.Value = s.AllowedModels.Value[0]
	}
	if s.StateDir.Value == "" {
		dir, err := userStateDir()
		if err != nil {
			l.remark("no history will be kept, since %v; set GEMINI_STATE_DIR", err)
			return
		}
		s.StateDir.Value = filepath.Join(dir, appDir)
	}
	s.ImageDir.Value = cmp.Or(s.ImageDir.Value, filepath.Join(s.StateDir.Value, "images"))
}

// Allows reports whether allowed_models permits a model.
func (s *Settings) Allows(model string) bool {
	return len(s.AllowedModels.Value) == 0 || slices.Contains(s.AllowedModels.Value, model)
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
