package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	appDir      = "gemini-consult"
	maxReported = 20 // the most remarks, and the most problems, that are shown
)

// Sources says where the settings are, beside the user's file and the environment.
type Sources struct {
	ProjectRoot string // "" for no project
	File        string // --config
	// CallerRoot is the root of one request, if that is another worktree or repository. Its file is read after the
	// project's.
	CallerRoot string
	// Around are the folders whose files may limit what is sent, such as those above the project.
	Around []string

	// With ReplaceProjectFile, ProjectFile (nil for none) is read in place of the
	// working tree's file, so that a pull request cannot set up its own review.
	ReplaceProjectFile bool
	ProjectFile        []byte
}

// Load reads the settings. With an error, which is of kind "bad_settings", they are still usable: whatever could not
// be read keeps its earlier value.
func Load(sources Sources) (Settings, error) {
	l := newLoader()
	l.applyUserFile()
	var project []assignment
	switch {
	case sources.ReplaceProjectFile && sources.ProjectFile != nil:
		name := filepath.Join(sources.ProjectRoot, FileName) + " (base revision)"
		project = l.assignments(parse(name, sources.ProjectFile))
	case !sources.ReplaceProjectFile && sources.ProjectRoot != "":
		project = l.assignments(findFile(sources.ProjectRoot))
	}
	if sources.CallerRoot != "" && sources.CallerRoot != sources.ProjectRoot {
		project = append(project, l.assignments(findFile(sources.CallerRoot))...)
	}
	if sources.File != "" {
		l.apply(override, l.assignments(readFile(sources.File)))
	}
	l.applyEnvironment()
	l.settings.deriveModel()
	// What a project may do depends on all that the user chose, so its assignments are made last.
	for _, a := range project {
		l.applyProject(a)
	}
	for _, dir := range sources.Around {
		l.applyLimits(findFile(dir))
	}
	l.deriveDefaults()
	return l.result()
}

func (l *loader) applyUserFile() {
	if path, err := UserFile(); err == nil {
		l.settings.UserDir = filepath.Dir(path)
		l.apply(userFile, l.assignments(findFile(l.settings.UserDir)))
	}
}

// LimitsIn returns the defaults as one project file limits them. Faults in its other keys are not reported.
func LimitsIn(path string, data []byte) (Settings, error) {
	l := newLoader()
	l.applyLimits(parse(path, data))
	return l.result()
}

// applyLimits applies only the limitKeys of a file, given the results of parse or findFile.
func (l *loader) applyLimits(file *jsonc.File, err error) {
	if err != nil {
		l.problems.Add("%v", err)
	}
	// scratch collects the faults in the file's form and the remarks about unknown keys, so that they are discarded.
	scratch := loader{keys: l.keys}
	remarks := l.settings.Remarks
	for _, a := range scratch.assignments(file, nil) {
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
	l.settings.Remarks = text.First(l.settings.Remarks, maxReported)
	if len(l.problems) > 0 {
		return l.settings, fault.New(fault.BadSettings, strings.Join(text.First(l.problems, maxReported), "; "),
			"correct what the message names, or remove it to get the default, and start again; "+
				"docs/settings.md lists the settings")
	}
	return l.settings, nil
}

// A loader applies one source of settings after another, and collects the errors.
type loader struct {
	settings Settings
	keys     []key
	problems text.Notes
}

func (l *loader) apply(from layer, assignments []assignment) {
	for _, a := range assignments {
		if err := a.key.set(a.value, from); err != nil {
			l.problems.Add("%s must be %v", a.where, err)
		}
	}
}

func (l *loader) applyEnvironment() {
	// There is no prefix, because with one envconfig would also read a bare DEBUG or MODEL.
	// MustProcess cannot panic, because Setting.Decode keeps each error.
	envconfig.MustProcess("", &l.settings)
	for _, k := range l.keys {
		if _, from := k.state(); from.variableErr != nil {
			l.problems.Add("%s must be %v", k.variable, from.variableErr)
		}
	}
}

// deriveModel chooses the default model, unless the user has set one.
func (s *Settings) deriveModel() {
	if s.Model.setBy != notByUser {
		return
	}
	// Follow the model that the Gemini CLI is set to use.
	model, err := modelName(gemini.PreferredModel(os.Environ()))
	if err == nil && llm.Provider(model) == "" && s.Allows(model) {
		s.Model.Value = model
	}
	if !s.Allows(s.Model.Value) {
		s.Model.Value = s.AllowedModels.Value[0]
	}
}

// deriveDefaults fills in the default folders.
func (l *loader) deriveDefaults() {
	s := &l.settings
	if s.StateDir.Value == "" {
		dir, err := userStateDir()
		if err != nil {
			l.settings.Remarks.Add("no history will be kept, since %v; set GEMINI_STATE_DIR", err)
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
