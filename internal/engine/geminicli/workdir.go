package geminicli

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

//go:embed preload.cjs
var preload string

const (
	workDirPrefix = "gemini-consult-room-"
	// buildTime is a generous bound on how long making a workDir takes.
	buildTime   = 10 * time.Second
	neededSpace = 256 << 10
)

// A workDir is the private folder of one process. It holds a folder for each profile, the policy,
// temporary files and, unless the CLI keeps the credential, its home.
type workDir struct {
	dir     string
	cliHome string // the folder that holds the CLI's .gemini
	lock    *os.File
}

// tempDirs lists where a workDir may be made. The later ones are in memory, and
// serve when the disk is full.
func tempDirs(env gemini.Environ) []string {
	return []string{os.TempDir(), env.Get("XDG_RUNTIME_DIR"), "/dev/shm"}
}

func newWorkDir(env gemini.Environ, l launch, userHome bool) (*workDir, error) {
	var failures error
	for _, parent := range tempDirs(env) {
		if !filepath.IsAbs(parent) {
			continue
		}
		// The CLI names its own folders after its working folder, in lower case.
		dir := filepath.Join(parent, workDirPrefix+strings.ToLower(rand.Text()[:12]))
		w := &workDir{dir: dir, cliHome: env.CLIHome()}
		if !l.credential.NeedsUserHome() && !userHome {
			w.cliHome = w.path("home")
		}
		err := w.build(l.system)
		if err == nil {
			return w, nil
		}
		w.remove()
		failures = errors.Join(failures, err)
	}
	return nil, fault.New(fault.CLIFailed,
		fmt.Sprintf("cannot make a private folder for the Gemini CLI: %v", failures),
		"set TMPDIR to a writable folder with free space and no comma in its path")
}

func (w *workDir) build(system string) error {
	if strings.Contains(w.dir, ",") {
		// The CLI would split the policy's path there and run without it.
		return fmt.Errorf("%s has a comma in it", w.dir)
	}
	for _, dir := range []string{w.dir, w.path("home"), w.path("tmp")} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	// On a nearly full disk the CLI would die of writing its own files.
	err := errors.Join(os.WriteFile(w.path("space"), make([]byte, neededSpace), 0o600), os.Remove(w.path("space")))
	if err != nil {
		return err
	}
	if w.lock, err = os.Create(w.path("lock")); err != nil {
		return err
	}
	return errors.Join(markInUse(w.lock),
		writeIfChanged(w.path("system.md"), system), writeIfChanged(w.path("preload.cjs"), preload))
}

func (w *workDir) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workDir) policy() string { return w.path("policy.toml") }

// prepare writes the profile's files and returns its folder. The CLI reads these files for
// each session and carries on without any that are missing, so they are checked each time.
func (w *workDir) prepare(r profile) (string, error) {
	var settings strings.Builder
	if err := settingsTemplate.Execute(&settings, r); err != nil {
		return "", err
	}
	if _, err := os.Stat(w.path("lock")); err != nil {
		return "", err
	}
	dir := w.path(filepath.Base(w.dir) + "-" + text.Digest(settings.String()))
	return dir, errors.Join(
		os.MkdirAll(filepath.Join(dir, ".gemini"), 0o700),
		writeIfChanged(filepath.Join(dir, ".gemini", "settings.json"), settings.String()),
		// The CLI loads the nearest .env, and one in a parent folder could redirect the key.
		writeIfChanged(filepath.Join(dir, ".env"), ""),
		writeIfChanged(w.policy(), r.policy()),
	)
}

// writeIfChanged skips a write that would change nothing, so that a session can still open on a full disk.
func writeIfChanged(path, content string) error {
	if existing, err := os.ReadFile(path); err == nil && string(existing) == content {
		return nil
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// transcripts lists the CLI's records of the sessions in this workDir.
func (w *workDir) transcripts() []string {
	var files []string
	for _, profile := range pathsIn(filepath.Join(w.cliHome, ".gemini", "tmp"), filepath.Base(w.dir)) {
		files = append(files, pathsIn(filepath.Join(profile, "chats"), "")...)
	}
	return files
}

func (w *workDir) remove() {
	// Closing a nil file does nothing.
	w.lock.Close()
	removeWorkDir(w.dir, w.cliHome)
}

// removeWorkDir removes a workDir and what the CLI kept about its profiles in cliHome.
// What cannot be removed now is found by removeAbandoned.
func removeWorkDir(dir, cliHome string) {
	for _, kind := range []string{"tmp", "history"} {
		for _, kept := range pathsIn(filepath.Join(cliHome, ".gemini", kind), filepath.Base(dir)) {
			_ = os.RemoveAll(kept)
		}
	}
	_ = os.RemoveAll(dir)
}

// removeAbandoned removes the folders of processes that were killed.
func removeAbandoned(env gemini.Environ) {
	for _, parent := range tempDirs(env) {
		for _, dir := range pathsIn(parent, workDirPrefix) {
			info, err := os.Lstat(dir)
			if err != nil || !info.IsDir() || !isOwnFile(info) {
				continue
			}
			// The policy is written only once the lock is held. A workDir without a policy is
			// still being made, unless it is old. Then its owner died while making or removing it.
			_, err = os.Stat(filepath.Join(dir, "policy.toml"))
			built := err == nil
			if built && abandoned(filepath.Join(dir, "lock")) || !built && time.Since(info.ModTime()) > buildTime {
				removeWorkDir(dir, env.CLIHome())
			}
		}
	}
}

// pathsIn lists the paths in dir whose names start with prefix.
func pathsIn(dir, prefix string) []string {
	var paths []string
	// A missing folder has no entries.
	found, _ := os.ReadDir(dir)
	for _, entry := range found {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
