package geminicli

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// releaseDirs lists where nvm, fnm, Volta, asdf, mise and nodenv keep each release of Node.js.
var releaseDirs = []string{
	"$NVM_DIR/versions/node/*", "$HOME/.nvm/versions/node/*", "$NVM_HOME/*",
	"$FNM_DIR/node-versions/*/installation", "$XDG_DATA_HOME/fnm/node-versions/*/installation",
	"$HOME/.fnm/node-versions/*/installation", "$APPDATA/fnm/node-versions/*/installation",
	"$HOME/Library/Application Support/fnm/node-versions/*/installation",
	"$VOLTA_HOME/tools/image/node/*", "$ASDF_DATA_DIR/installs/nodejs/*", "$HOME/.asdf/installs/nodejs/*",
	"$MISE_DATA_DIR/installs/node/*", "$XDG_DATA_HOME/mise/installs/node/*",
	"$NODENV_ROOT/versions/*", "$HOME/.nodenv/versions/*",
}

// installPrefixes lists where npm, Volta, bun, Yarn, pnpm, Nix, Homebrew and the system put programs.
var installPrefixes = []string{
	"$NPM_CONFIG_PREFIX", "$VOLTA_HOME", "$BUN_INSTALL", "$HOME/.bun", "$HOME/.yarn", "$LOCALAPPDATA/Yarn",
	"$PNPM_HOME", "$XDG_DATA_HOME/pnpm", "$HOME/Library/pnpm", "$LOCALAPPDATA/pnpm",
	"$APPDATA/npm", "$ProgramFiles/nodejs", "$HOME/.npm-global", "$HOME/.local",
	"$HOME/.nix-profile", "$HOME/.local/state/nix/profile", "/etc/profiles/per-user/$USER", "/run/current-system/sw",
	"/nix/var/nix/profiles/default",
	"$HOMEBREW_PREFIX", "/opt/homebrew", "/opt/local", "/home/linuxbrew/.linuxbrew", "/usr/local", "/usr",
}

// A locator finds programs. Its fields let a test on one system stand in for another.
type locator struct {
	goos   string
	getenv func(string) string
}

func (l locator) windows() bool { return l.goos == "windows" }

// expand fills in the variables of a path. It returns "" if one is unset and has no default.
func (l locator) expand(path string) string {
	complete := true
	path = os.Expand(path, func(name string) string {
		value := l.variable(name)
		complete = complete && value != ""
		return value
	})
	if !complete {
		return ""
	}
	return path
}

// variable returns a variable's value, or the default of the tool that reads it.
func (l locator) variable(name string) string {
	value := l.getenv(name)
	switch name {
	case "HOME":
		return gemini.HomeDir(l.goos, l.getenv)
	case "XDG_DATA_HOME":
		return cmp.Or(value, l.expand("$HOME/.local/share"))
	case "VOLTA_HOME":
		return cmp.Or(value, l.expand("$LOCALAPPDATA/Volta"), l.expand("$HOME/.volta"))
	case "NPM_CONFIG_PREFIX":
		// Ignore an .npmrc that cannot be read, because npm reports that itself.
		npmrc, _ := gemini.ReadVariables(l.expand("$HOME/.npmrc"))
		return cmp.Or(value, l.getenv("npm_config_prefix"), os.Expand(npmrc["prefix"], l.getenv))
	}
	return value
}

// programs lists each program called name: in the folders of first, on PATH, and then where installers put them.
//
// A version manager's releases come before its folder of shims, because a shim
// chooses a release by the working folder, and the CLI does not run in the project.
func (l locator) programs(name string, first ...string) []string {
	var dirs, found []string
	releases := l.releases()
	for _, dir := range append(first, filepath.SplitList(l.getenv("PATH"))...) {
		if manager, base := filepath.Split(filepath.Clean(dir)); base == "shims" {
			for _, release := range releases {
				if strings.HasPrefix(release, manager) {
					dirs = append(dirs, filepath.Join(release, "bin"), release)
				}
			}
		}
		dirs = append(dirs, dir)
	}
	prefixes := releases
	for _, prefix := range installPrefixes {
		prefixes = append(prefixes, l.expand(prefix))
	}
	for _, prefix := range prefixes {
		// Windows and pnpm put programs in the prefix itself.
		dirs = append(dirs, filepath.Join(prefix, "bin"), prefix)
	}
	for _, dir := range dirs {
		if path := l.runnable(filepath.Join(dir, name)); path != "" {
			found = append(found, path)
		}
	}
	return found
}

// releases lists the folders of the version managers' releases of Node.js, newest first.
func (l locator) releases() []string {
	var dirs []string
	for _, pattern := range releaseDirs {
		parent, inner, _ := strings.Cut(pattern, "*")
		for _, release := range pathsIn(l.expand(parent), "") {
			dirs = append(dirs, filepath.Join(release, inner))
		}
	}
	slices.SortStableFunc(dirs, func(a, b string) int {
		return semver.Compare("v"+folderVersion(b), "v"+folderVersion(a))
	})
	return dirs
}

// runnable returns the program that path names, or "". A relative path names
// none. On Windows, a file with no extension is npm's script for Unix shells.
func (l locator) runnable(path string) string {
	if strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
		path = filepath.Join(l.variable("HOME"), path[2:])
	}
	if !filepath.IsAbs(path) {
		return ""
	}
	candidates := []string{path}
	if l.windows() && !isJavaScript(path) && !text.HasExtension(path, ".exe .cmd .bat") {
		candidates = []string{path + ".exe", path + ".cmd", path + ".bat"}
	}
	for _, candidate := range candidates {
		info, err := os.Stat(candidate)
		if err == nil && info.Mode().IsRegular() && (l.windows() || isJavaScript(path) || info.Mode()&0o111 != 0) {
			return candidate
		}
	}
	return ""
}

func isJavaScript(path string) bool { return text.HasExtension(path, ".js .mjs .cjs") }

var releaseFolder = regexp.MustCompile(`/v?(\d+\.\d+\.\d+)(/installation)?(/bin)?$`)

// folderVersion is the release that a version manager's folder is named for, or "".
func folderVersion(dir string) string {
	if match := releaseFolder.FindStringSubmatch(filepath.ToSlash(dir)); match != nil {
		return match[1]
	}
	return ""
}

// releasedBefore reports whether version is known, and older than other.
func releasedBefore(version, other string) bool {
	return version != "" && semver.Compare("v"+version, "v"+other) < 0
}
