package geminicli

import (
	"cmp"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// machine knows where an operating system keeps things. Its fields let a test on
// one system stand in for another.
type machine struct {
	goos   string
	getenv func(string) string
	root   string // the folder that holds usr and opt
}

func (m machine) windows() bool { return m.goos == "windows" }

// under joins elements to the folder that a variable names; "" if it is unset.
func (m machine) under(variable string, elements ...string) string {
	return join(m.getenv(variable), elements...)
}

func join(dir string, elements ...string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, filepath.Join(elements...))
}

func (m machine) home(elements ...string) string {
	return join(gemini.HomeDir(m.goos, m.getenv), elements...)
}

func (m machine) cacheDir() string {
	switch m.goos {
	case "windows":
		return m.under("LOCALAPPDATA")
	case "darwin":
		return m.home("Library/Caches")
	}
	return cmp.Or(m.under("XDG_CACHE_HOME"), m.home(".cache"))
}

func (m machine) dataDir() string { return cmp.Or(m.under("XDG_DATA_HOME"), m.home(".local/share")) }

// programs yields each program called name: in first, on PATH, then in the
// installers' folders, which are listed only if the search gets that far.
func (m machine) programs(name string, first ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		search := func(dirs []string) bool {
			for _, dir := range dirs {
				if path := m.runnable(filepath.Join(strings.Trim(dir, `"`), name)); path != "" && !yield(path) {
					return false
				}
			}
			return true
		}
		_ = search(m.releasesBeforeShims(slices.Concat(first, m.pathDirs()))) && search(m.managedDirs()) && search(m.installDirs())
	}
}

// releasesBeforeShims puts a version manager's releases before its folder of shims.
// A shim chooses a release by the working folder, and the CLI does not run in the project.
func (m machine) releasesBeforeShims(dirs []string) []string {
	var all []string
	for _, dir := range dirs {
		if manager, name := filepath.Split(filepath.Clean(dir)); name == "shims" {
			all = append(all, slices.DeleteFunc(m.managedDirs(), func(release string) bool { return !strings.HasPrefix(release, manager) })...)
		}
		all = append(all, dir)
	}
	return all
}

func (m machine) pathDirs() []string {
	if m.windows() {
		return strings.Split(m.getenv("PATH"), ";")
	}
	return strings.Split(m.getenv("PATH"), ":")
}

// managedDirs lists the Node.js releases of nvm, fnm, Volta, asdf, mise and nodenv, newest first.
func (m machine) managedDirs() []string {
	data := m.dataDir()
	var dirs []string
	for _, manager := range []struct{ base, releases, inner string }{
		{cmp.Or(m.under("NVM_DIR"), m.home(".nvm")), "versions/node", ""},
		{m.under("NVM_HOME"), "", ""},
		{m.under("FNM_DIR"), "node-versions", "installation"},
		{data, "fnm/node-versions", "installation"},
		{m.home(), ".fnm/node-versions", "installation"},
		{m.home(), "Library/Application Support/fnm/node-versions", "installation"},
		{m.under("APPDATA"), "fnm/node-versions", "installation"},
		{m.voltaHome(), "tools/image/node", ""},
		{cmp.Or(m.under("ASDF_DATA_DIR"), m.home(".asdf")), "installs/nodejs", ""},
		{cmp.Or(m.under("MISE_DATA_DIR"), join(data, "mise")), "installs/node", ""},
		{cmp.Or(m.under("NODENV_ROOT"), m.home(".nodenv")), "versions", ""},
	} {
		if !filepath.IsAbs(manager.base) {
			continue
		}
		parent := filepath.Join(manager.base, manager.releases)
		releases, _ := os.ReadDir(parent) // most managers are not installed
		for _, release := range releases {
			dirs = append(dirs, m.binOf(filepath.Join(parent, release.Name(), manager.inner)))
		}
	}
	slices.SortStableFunc(dirs, func(a, b string) int {
		return slices.Compare(releaseNumbers(nodeFolderVersion(b)), releaseNumbers(nodeFolderVersion(a)))
	})
	return dirs
}

func (m machine) voltaHome() string {
	return cmp.Or(m.under("VOLTA_HOME"), m.under("LOCALAPPDATA", "Volta"), m.home(".volta"))
}

// installDirs lists where npm, Volta, bun, pnpm, Yarn, Homebrew and the system's packages put programs.
func (m machine) installDirs() []string {
	dirs := []string{m.binOf(m.npmPrefix()), filepath.Join(m.voltaHome(), "bin"), m.under("BUN_INSTALL", "bin"), m.home(".bun/bin"), m.home(".yarn/bin")}
	for _, pnpm := range []string{m.under("PNPM_HOME"), join(m.dataDir(), "pnpm"), m.home("Library/pnpm"), m.under("LOCALAPPDATA", "pnpm")} {
		dirs = append(dirs, join(pnpm, "bin"), pnpm) // by pnpm's version
	}
	if m.windows() {
		return append(dirs, m.under("APPDATA", "npm"), m.under("LOCALAPPDATA", "Yarn/bin"), m.under("ProgramFiles", "nodejs"))
	}
	dirs = append(dirs, m.under("HOMEBREW_PREFIX", "bin"), m.home(".npm-global/bin"), m.home(".local/bin"))
	for _, prefix := range []string{"opt/homebrew", "opt/local", "home/linuxbrew/.linuxbrew", "usr/local", "usr"} {
		dirs = append(dirs, filepath.Join(m.root, prefix, "bin"))
	}
	return dirs
}

func (m machine) npmPrefix() string {
	if prefix := cmp.Or(m.getenv("NPM_CONFIG_PREFIX"), m.getenv("npm_config_prefix")); prefix != "" {
		return prefix
	}
	npmrc, _ := gemini.ReadVariables(m.home(".npmrc")) // npm reports its own faults
	return strings.Replace(npmrc["prefix"], "${HOME}", m.home(), 1)
}

// binOf is the folder of programs in a Node.js or npm prefix.
func (m machine) binOf(prefix string) string {
	if m.windows() {
		return prefix
	}
	return filepath.Join(prefix, "bin")
}

// runnable returns the program that path names, or "". A relative path names
// none. On Windows, a file with no extension is npm's script for Unix shells.
func (m machine) runnable(path string) string {
	if strings.HasPrefix(path, "~/") || strings.HasPrefix(path, `~\`) {
		path = m.home(path[2:])
	}
	if !filepath.IsAbs(path) {
		return ""
	}
	candidates := []string{path}
	if m.windows() && !isJavaScript(path) && !m.isBatch(path) && !hasExtension(path, ".exe") {
		candidates = []string{path + ".exe", path + ".cmd", path + ".bat"}
	}
	for _, candidate := range candidates {
		info, err := os.Stat(candidate)
		if err == nil && info.Mode().IsRegular() && (m.windows() || isJavaScript(path) || info.Mode()&0o111 != 0) {
			return candidate
		}
	}
	return ""
}

func (m machine) isBatch(path string) bool { return m.windows() && hasExtension(path, ".cmd", ".bat") }

func isJavaScript(path string) bool { return hasExtension(path, ".js", ".mjs", ".cjs") }

func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// nodeFolderVersion is the release that a version manager's folder is named for, or "".
func nodeFolderVersion(dir string) string {
	for filepath.Base(dir) == "bin" || filepath.Base(dir) == "installation" {
		dir = filepath.Dir(dir)
	}
	if version := strings.TrimPrefix(filepath.Base(dir), "v"); len(releaseNumbers(version)) == 3 {
		return version
	}
	return ""
}

// releasedBefore reports whether version is known, and older than other.
func releasedBefore(version, other string) bool {
	return version != "" && slices.Compare(releaseNumbers(version), releaseNumbers(other)) < 0
}

func releaseNumbers(version string) []int {
	release, _, _ := strings.Cut(version, "-")
	var numbers []int
	for part := range strings.SplitSeq(release, ".") {
		number, err := strconv.Atoi(part)
		if err != nil {
			return nil
		}
		numbers = append(numbers, number)
	}
	return numbers
}
