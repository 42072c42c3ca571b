package window

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/configfile"
	"github.com/geminiconsult/gemini-consult/internal/redact"
)

func closedOf(t *testing.T, w *Window, paths ...string) string {
	t.Helper()
	closed, err := w.Closed(t.Context(), paths)
	must(t, err)
	return strings.Join(slices.Sorted(maps.Keys(closed)), " ")
}

func deny(rule string) string { return fmt.Sprintf(`{"permissions":{"deny":[1,%q]}}`, rule) }

func TestMachineDenials(t *testing.T) {
	home := files{
		"etc/managed-settings.json": deny("Read(/a/**)"), "etc/managed-settings.d/10.json": deny("Read(b)"),
		"config/settings.json": "// mine\n" + deny("Read(~/link/c/**)"), "link": "-> work/project",
		"work/project/c/f": "", "work/project/.claude/settings.json": " ",
	}.write(t, t.TempDir())
	usual := managedDir
	t.Cleanup(func() { managedDir = usual })
	managedDir = func() string { return filepath.Join(home, "etc") }
	t.Setenv("HOME", home)
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(home, "config"))
	root := filepath.Join(home, "work", "project")
	equal(t, closedOf(t, Folder(root, nil), "a/f", "x/a/f", "x/b/f", "c/f", "d/f"), "a/f c/f x/b/f")

	files{"config/settings.json": deny("Read")}.write(t, home)
	equal(t, closedOf(t, Folder(root, nil), "d/f"), "d/f")

	files{"config/settings.json": `{"env": {"KEY": ` + canary}.write(t, home)
	_, err := Folder(root, nil).Closed(t.Context(), []string{"d/f"})
	equal(t, fault.From(err).Kind, fault.BadSettings)
	contains(t, err.Error(), "settings.json")
	lacks(t, err.Error(), "CANARY")
}

func TestRulesOfANestedRepositoryAndAroundIt(t *testing.T) {
	root := files{".geminiignore": "/inner/a\n", ".claude/settings.json": deny("Read(inner/b)")}.repository(t)
	inner := commit(t, files{"a": "", "b": "", "c": "", "d": "", ".gitattributes": "c filter=sops\nd filter=lfs\n"}.write(t, filepath.Join(root, "inner")))
	equal(t, closedOf(t, Folder(inner, nil), "a", "b", "c", "d"), "a b c")
	equal(t, closedOf(t, Folder(root, nil), "inner/c", "inner/d"), "inner/c")
	files{"gemini-config.json": `{"enabled": "false"}`}.write(t, inner)
	equal(t, closedOf(t, Folder(root, nil), "inner/d", "d"), "inner/d")
}

func TestRulesAsPeopleWriteThem(t *testing.T) {
	const composed, decomposed = "donn\u00e9es", "donne\u0301es"
	for name, c := range map[string]struct{ file, rule, closed string }{
		"indented":            {".geminiignore", "  data/\t\r\n", "data/f"},
		"old line ends":       {".geminiignore", "x\rdata\r", "data/f"},
		"a leading dot":       {".geminiignore", "./data\n", "data/f"},
		"decomposed rule":     {".geminiignore", decomposed, composed + "/f"},
		"decomposed name":     {".geminiignore", composed, decomposed + "/f"},
		"decomposed denial":   {".claude/settings.json", deny("Read(" + decomposed + ")"), composed + "/f"},
		"a capital":           {"data/gemini-config.json", `{"Enabled": "no", "timeout": "x"}`, "data/f"},
		"another ignore file": {".gemini/settings.json", `{"context":{"fileFiltering":{"customIgnoreFilePaths":["none","mine"]}}}`, "data/f"},
		"an ignore above":     {"../.geminiignore", "project/data", "data/f"},
		"a denial above":      {"../.claude/settings.json", deny("Read(./project/data/**)"), "data/f"},
	} {
		t.Run(name, func(t *testing.T) {
			root := files{c.file: c.rule, "mine": "data"}.folder(t)
			equal(t, closedOf(t, Folder(root, nil), c.closed, "open/f"), c.closed)
		})
	}
}

func TestARuleDeletedWithItsFilesStillHolds(t *testing.T) {
	root := files{"a/.geminiignore": "f", "a/f": canary, "b/gemini-config.json": `{"enabled": false}`, "b/f": canary, "c/f": "open\n"}.repository(t)
	runGit(t, root, "rm", "-rq", ".")
	equal(t, closedOf(t, Folder(root, nil), "a/f", "b/f", "c/f"), "a/f b/f")
	shown := use(newReader(root), readCall{Path: ".", Diff: true}) + use(newReader(root), readCall{Path: "a/f", Old: true})
	contains(t, shown, "-open")
	lacks(t, shown, canary)

	w := Revision(commit(t, root), "HEAD", "", nil).Since("HEAD~")
	defer w.Close()
	equal(t, closedOf(t, w, "a/f", "b/f", "c/f"), "a/f b/f")
}

func TestABrokenRuleInTheLastCommitClosesOnlyDeletedFiles(t *testing.T) {
	root := files{".claude/settings.json": "{", "gone": "", "kept": ""}.repository(t)
	runGit(t, root, "rm", "-q", "gone")
	files{".claude/settings.json": "{}"}.write(t, root)
	equal(t, closedOf(t, Folder(root, nil), "gone", "kept"), "gone")
}

func TestAFolderOptsOutOfSomeUses(t *testing.T) {
	root := files{"a/gemini-config.json": `{"explore": false}`, "b/gemini-config.json": `{"auto_consult": false}`,
		"c/gemini-config.json": `{"auto_evidence": "reply"}`}.repository(t)
	files{"a/f": "in a\n", "b/f": "in b\n", "c/f": "in c\n", "d/f": "in d\n", "b/CLAUDE.md": canary}.write(t, root)
	folders := func(shown string) string {
		return strings.Join(slices.DeleteFunc(strings.Fields("a b c d"), func(dir string) bool { return !strings.Contains(shown, "in "+dir+"\n") }), " ")
	}
	w, search := Folder(root, redact.New()), searchCall{Pattern: "^in"}
	diff, guidance := w.NewReader(nil).Changes(t.Context(), strings.Fields("a/f b/f c/f d/f"), maxReadBytes, maxReadBytes)
	lacks(t, guidance.Text, canary)
	equal(t, folders(attach(t, w.NewReader(nil), ".")), "a b c d")
	equal(t, folders(use(w.NewReader(nil), search)), "b c d")
	equal(t, folders(use(w.NewReaderFor(configfile.Automatic, nil), search)), "c d")
	equal(t, folders(diff.Text), "d")
}

func TestAPullRequestCannotCloseItsOwnFiles(t *testing.T) {
	root := files{"a/gemini-config.json": `{"enabled": false}`}.repository(t)
	commit(t, files{"a/gemini-config.json": "{}", "b/gemini-config.json": `{"enabled": false}`,
		".claude/settings.json": deny("Read"), ".gitattributes": "* filter=crypt\n"}.write(t, root))
	t.Chdir(root)
	w := Revision(root, "HEAD", "HEAD~", nil)
	defer w.Close()
	equal(t, closedOf(t, w, "a/f", "b/f"), "a/f")
}

func TestEncryptingFiltersAreTold(t *testing.T) {
	root := files{".gitattributes": "a filter=one\nb filter=two\nc filter=three\nd filter=package\n"}.repository(t)
	runGit(t, root, "config", "filter.two.clean", "gzip")
	runGit(t, root, "config", "filter.three.clean", "tr -d x")
	commit(t, files{"b": canary, "c": "plain words\n"}.write(t, root))
	runGit(t, root, "config", "filter.one.clean", "/usr/bin/age -r someone")
	equal(t, closedOf(t, Folder(root, nil), "a", "b", "c", "d"), "a b")
}

func TestAFilteredNotebookHasNoOutputs(t *testing.T) {
	notebook := "{\"cells\": [{\n\"outputs\": [\n{\"text\": \"" + canary + "\"}\n],\n\"source\": [\"outputs\", \"plot()\"]}]}\n"
	root := files{".gitattributes": "a*.ipynb filter=nbstripout\n", "a.ipynb": notebook, "a2.ipynb": notebook[:60], "b.ipynb": notebook}.repository(t)
	shown := attach(t, newReader(root), "a*") + use(newReader(root), searchCall{Pattern: "CANARY", Glob: "a*"}) + use(newReader(root), readCall{Path: "a.ipynb"})
	lacks(t, shown, canary)
	contains(t, shown, `5| "source": ["outputs", "plot()"]`)
	contains(t, attach(t, newReader(root), "b.ipynb"), canary)
}

func TestRangesShareOneCopy(t *testing.T) {
	root := files{"big.log": strings.Repeat(strings.Repeat("word ", 20)+"\n", 10_000)}.folder(t)
	allocated := func(ranges int) uint64 {
		var specs []string
		for i := 1; i <= ranges; i++ {
			specs = append(specs, fmt.Sprintf("big.log:%d-%d", 10*i, 10*i+1))
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		equal(t, strings.Count(attach(t, Folder(root, redact.New()).NewReader(nil), specs...), "| word"), 2*ranges)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if one, thirty := allocated(1), allocated(30); thirty > 2*one {
		t.Errorf("one range takes %d bytes, and thirty %d", one, thirty)
	}
}

func FuzzDenials(f *testing.F) {
	for _, pattern := range []string{"./a/**", "//a/[b", "~/{a,b}", `!a\`, "/"} {
		f.Add(pattern, "a/b")
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		list := claudeSettings{patterns: []string{"!" + pattern}}.from("/project")
		equal(t, list.denies(patternPath("/project/"+name), true), false)
	})
}
