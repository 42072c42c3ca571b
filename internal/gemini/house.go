package gemini

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

//go:embed preload.cjs
var preload string

const (
	housePrefix = "gemini-consult-room-"
	// buildTime is far more than building a house takes.
	buildTime   = 10 * time.Second
	neededSpace = 256 << 10
)

// A house is the private folder of one process: its rooms, its policy, its
// temporary files and, unless the CLI keeps the credential, its home.
type house struct {
	dir     string
	cliHome string // the folder that holds the CLI's .gemini
	lock    *os.File
	options Options
	auth    string
	rooms   map[Room]string // guarded by the process's door
}

// sites lists where a house may stand. The later ones are in memory, and serve
// when the disk is full.
func sites(env environment) []string {
	return []string{os.TempDir(), env.get("XDG_RUNTIME_DIR"), "/dev/shm"}
}

func buildHouse(options Options, credential Credential) (*house, error) {
	env := environment(options.Environ)
	var first error
	for _, site := range sites(env) {
		if !filepath.IsAbs(site) {
			continue
		}
		h := &house{
			// The CLI names its own folders after the room's, in lower case.
			dir:     filepath.Join(site, housePrefix+strings.ToLower(rand.Text()[:12])),
			options: options, auth: credential.AuthType, rooms: map[Room]string{},
		}
		h.cliHome = env.cliHome()
		if !credential.NeedsUserHome() && !options.UserHome {
			h.cliHome = h.path("home")
		}
		err := h.build()
		if err == nil {
			return h, nil
		}
		h.remove()
		first = cmp.Or(first, err)
	}
	return nil, &Error{kind: "cli_failed", message: fmt.Sprintf("cannot make a private folder for the Gemini CLI: %v", first),
		hint: "set TMPDIR to a writable folder with free space and no comma in its path"}
}

func (h *house) build() error {
	if strings.Contains(h.dir, ",") {
		// The CLI would split the policy's path there and run without it.
		return fmt.Errorf("%s has a comma in it", h.dir)
	}
	for _, dir := range []string{h.dir, h.path("home"), h.path("tmp")} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	// On a nearly full disk the CLI would die of writing its own files.
	err := errors.Join(os.WriteFile(h.path("space"), make([]byte, neededSpace), 0o600), os.Remove(h.path("space")))
	if err != nil {
		return err
	}
	if h.lock, err = os.Create(h.path("lock")); err != nil {
		return err
	}
	return errors.Join(hold(h.lock), ensure(h.path("system.md"), h.options.System), ensure(h.path("preload.cjs"), preload))
}

func (h *house) path(name string) string { return filepath.Join(h.dir, name) }

func (h *house) policy() string { return h.path("policy.toml") }

// prepare furnishes room and returns its folder. The CLI reads these files for
// each session and carries on without any that are missing, so they are checked each time.
func (h *house) prepare(room Room) (string, error) {
	dir, ok := h.rooms[room]
	if !ok {
		dir = h.path(fmt.Sprintf("%s-%d", filepath.Base(h.dir), len(h.rooms)))
		h.rooms[room] = dir
	}
	settings, err := room.settings(h.auth)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(h.path("lock")); err != nil {
		return "", err
	}
	return dir, errors.Join(
		os.MkdirAll(filepath.Join(dir, ".gemini"), 0o700),
		ensure(filepath.Join(dir, ".gemini", "settings.json"), settings),
		// The CLI loads the nearest .env, and one in a parent folder could redirect the key.
		ensure(filepath.Join(dir, ".env"), ""),
		ensure(h.policy(), policy(room.tools(h.options))),
	)
}

// ensure writes only what differs, so that a disk that has filled up stops nothing.
func ensure(path, content string) error {
	if existing, err := os.ReadFile(path); err == nil && string(existing) == content {
		return nil
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// transcripts lists the CLI's records of the sessions in this house.
func (h *house) transcripts() []string {
	var files []string
	for _, room := range entries(filepath.Join(h.cliHome, ".gemini", "tmp"), filepath.Base(h.dir)) {
		files = append(files, entries(filepath.Join(room, "chats"), "")...)
	}
	return files
}

func isTranscriptOf(transcript, sessionID string) bool {
	return strings.Contains(filepath.Base(transcript), sessionID[:min(8, len(sessionID))])
}

// eraseTranscripts also erases the copies of a prompt that the CLI makes after an API error.
func (h *house) eraseTranscripts(keep func(transcript string) bool) {
	for _, file := range append(h.transcripts(), entries(h.path("tmp"), "gemini-client-error")...) {
		if !keep(file) {
			_ = os.RemoveAll(file) // what stays goes with the house
		}
	}
}

func (h *house) remove() {
	if h.lock != nil {
		h.lock.Close()
	}
	demolish(h.dir, h.cliHome)
}

// demolish removes a house and what the CLI kept about its rooms in cliHome.
// What cannot be removed now is found by a later sweep.
func demolish(dir, cliHome string) {
	for _, kind := range []string{"tmp", "history"} {
		for _, kept := range entries(filepath.Join(cliHome, ".gemini", kind), filepath.Base(dir)) {
			_ = os.RemoveAll(kept)
		}
	}
	_ = os.RemoveAll(dir)
}

// sweepHouses removes the houses of bridges that were killed.
func sweepHouses(env environment) {
	for _, site := range sites(env) {
		for _, dir := range entries(site, housePrefix) {
			info, err := os.Lstat(dir)
			if err != nil || !info.IsDir() || !ours(info) {
				continue
			}
			// The policy is written once the lock is held. Without it, a house
			// is still being built, or its builder died or half removed it.
			_, err = os.Stat(filepath.Join(dir, "policy.toml"))
			built := err == nil
			if built && abandoned(filepath.Join(dir, "lock")) || !built && time.Since(info.ModTime()) > buildTime {
				demolish(dir, env.cliHome())
			}
		}
	}
}

// entries lists the paths in dir whose names start with prefix.
func entries(dir, prefix string) []string {
	var paths []string
	found, _ := os.ReadDir(dir) // a folder that is not there has none
	for _, entry := range found {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
