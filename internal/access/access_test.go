package access

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func hiddenIn(t *testing.T, scope Scope, names ...string) string {
	t.Helper()
	from := ""
	if git.IsTop(scope.Root) {
		from = "HEAD"
	}
	hidden, err := New(scope).HiddenSince(t.Context(), from, names)
	testbed.Must(t, err)
	return strings.Join(slices.Sorted(maps.Keys(hidden)), " ")
}

func hiddenOf(t *testing.T, root string, names ...string) string {
	t.Helper()
	return hiddenIn(t, Scope{Root: root}, names...)
}

func deny(rule string) string { return fmt.Sprintf(`{"permissions":{"deny":[1,%q]}}`, rule) }

func sandbox(denied, allowed string) string {
	return fmt.Sprintf(`{"sandbox":{"filesystem":{"denyRead":[%s],"allowRead":[%s]}}}`, denied, allowed)
}

func TestEachWayToSayPrivate(t *testing.T) {
	const project, user = "home/project/", "home/.claude/settings.json"
	const settings = project + ".claude/settings.json"
	for name, rules := range map[string]files{
		"the user's ignore file": {"home/.geminiignore": "data/"},
		"the same, anchored":     {"home/.geminiignore": "/data"},
		"the same, from home":    {"home/.geminiignore": "project/data"},
		"aiexclude":              {project + ".aiexclude": "data/"},
		"the user's aiexclude":   {"home/.aiexclude": "data"},
		"an empty aiexclude":     {project + "data/.aiexclude": ""},
		"a negation in another file": {
			project + ".geminiignore": "f", project + "data/.geminiignore": "!f", project + "open/.aiexclude": "x",
		},
		"ask":                        {settings: `{"permissions":{"ask":["Read(./data/**)"],"deny":["Read(!data)"]}}`},
		"the user's ask":             {user: `{"permissions":{"ask":["Read(~/project/data)"]}}`},
		"denyRead":                   {settings: sandbox(`"./data"`, "")},
		"denyRead, bare":             {settings: sandbox(`"data/"`, "")},
		"denyRead, absolute":         {user: sandbox(`"TOP/home/project/data"`, "")},
		"denyRead, with two slashes": {user: sandbox(`"/TOP/home/project/data/**"`, "")},
		"denyRead, through a link": {
			user: sandbox(`"~/link"`, ""), "home/link": "-> project/data", project + "data/f": "",
		},
		"denyRead inside an allowRead":   {user: sandbox(`"~/"`, ""), settings: sandbox(`"data"`, `"."`)},
		"allowRead inside a denyRead":    {user: sandbox(`"~"`, `"~/project/open"`)},
		"allowRead of what is denied":    {user: sandbox(`"~/project/data"`, ""), settings: sandbox("", `"data"`)},
		"a project's allowRead":          {user: sandbox(`"~/project/data"`, ""), settings: sandbox("", `"data/f"`)},
		"a folder that denies itself":    {project + "data/.claude/settings.json": deny("Read(~/project/data/**)")},
		"a rule of a folder further out": {".geminiignore": "home/project/data"},
	} {
		t.Run(name, func(t *testing.T) {
			top := t.TempDir()
			for file, content := range rules {
				files{file: strings.ReplaceAll(content, "TOP", top)}.Write(t, top)
			}
			t.Setenv("HOME", filepath.Join(top, "home"))
			t.Setenv("CLAUDE_CONFIG_DIR", "")
			root := files{"open/g": ""}.Write(t, filepath.Join(top, project))
			equal(t, hiddenOf(t, root, "data/f", "open/g"), "data/f")
		})
	}
}

func TestTheUsersIgnoreFileHoldsOutsideTheHomeFolder(t *testing.T) {
	t.Setenv("HOME", files{".geminiignore": "/data\n*.csv"}.Folder(t))
	root := files{"a": ""}.Folder(t)
	testbed.Commit(t, files{"a": ""}.Write(t, filepath.Join(root, "inner")))
	equal(t, hiddenOf(t, root, "a", "data/f", "x/data/f", "x/a.csv", "inner/data/f"), "data/f inner/data/f x/a.csv")
}

func TestAWorktreeFollowsItsMainCheckout(t *testing.T) {
	main := files{"a": "", "b": "", "c": ""}.Repository(t)
	files{".geminiignore": "/a\n.claude/", ".claude/settings.local.json": deny("Read(/b)")}.Write(t, main)
	for _, tree := range []string{filepath.Join(main, ".claude/worktrees/task"), filepath.Join(t.TempDir(), "beside")} {
		testbed.MustGit(t, main, "worktree", "add", "-q", tree)
		equal(t, hiddenOf(t, tree, "a", "b", "c"), "a b")
	}
	files{".claude/worktrees/.geminiignore": "task/c"}.Write(t, main)
	equal(t, hiddenOf(t, filepath.Join(main, ".claude/worktrees/task"), "c", "d"), "c")
}

func TestAnyFilterHidesItsFiles(t *testing.T) {
	root := files{".gitattributes": "a filter=one\nb filter=lfs\nc.ipynb filter=nbstripout\n" +
		"d.ipynb filter=git-crypt-notebooks\ne filter=nbstripout\n"}.Repository(t)
	equal(t, hiddenOf(t, root, "a", "./a", "b", "c.ipynb", "d.ipynb", "e", "f"), "./a a d.ipynb e")
}

func TestAnUnreadableRuleHidesAllThatItMightCover(t *testing.T) {
	nested := strings.Repeat("[", 5<<20)
	root := files{
		"a/.claude/settings.json": nested, "b/.geminiignore": "\x00", "c/gemini-config.json": nested,
	}.Folder(t)
	equal(t, hiddenOf(t, root, "a/x/f", "b/f", "c/f", "d/f"), "a/x/f b/f c/f")
	_, err := New(Scope{Root: filepath.Join(root, "a")}).Hidden(t.Context(), []string{"f"})
	equal(t, fault.From(err).Kind, fault.BadSettings)
}

func TestAFaultInAnAutomaticSettingOnlyStopsAutomaticUse(t *testing.T) {
	root := files{"a/gemini-config.json": `{"auto_evidence": "some"}`}.Folder(t)
	equal(t, hiddenOf(t, root, "a/f"), "")
	equal(t, hiddenIn(t, Scope{Root: root, Use: Automatic}, "a/f"), "a/f")
}

func TestWithoutGitTheHintIsNotToRemoveTheRules(t *testing.T) {
	root := files{"a": ""}.Repository(t)
	t.Setenv("PATH", "")
	_, err := New(Scope{Root: root}).Hidden(t.Context(), []string{"a"})
	contains(t, fault.From(err).Hint, "install git")
}

// Git is the judge of what a pattern of .gitignore means.
func TestIgnoreFilesAreReadAsGitReadsThem(t *testing.T) {
	testbed.Must(t, flag.Set("rapid.seed", "1"))
	testbed.Must(t, flag.Set("rapid.nofailfile", "true"))
	root := files{"x": ""}.Repository(t)
	parts := []string{"a", "b", "ab", "a1", "{a,b}", "#a", "!a", "a b", "[a]"}
	var names []string
	for _, dir := range parts {
		for _, name := range parts {
			names = append(names, dir+"/"+name+"/a", dir+"/"+name+".c")
		}
	}
	pieces := rapid.SampledFrom(append(parts,
		"*", "**", "***", "?", "a*", "*.c", "[a-b]", "[!a]*", "?[[:digit:]]", `\#a`, `\!a`, `\[a]`))
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "/", "!", "!/"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(pieces, 1, 3).Draw(t, "parts"), "/") +
			rapid.SampledFrom([]string{"", "", "/", "  "}).Draw(t, "end")
	})
	rapid.Check(t, func(r *rapid.T) {
		rules := strings.Join(rapid.SliceOfN(line, 1, 4).Draw(r, "rules"), "\n")
		testbed.Must(t, os.WriteFile(filepath.Join(root, ".gitignore"), []byte(rules), 0o600))
		cmd := exec.Command("git", "-C", root, "check-ignore", "--no-index", "--stdin", "-z")
		cmd.Stdin = strings.NewReader(strings.Join(names, "\x00"))
		out, _ := cmd.Output() // it exits with 1 if nothing is ignored
		list := newList("", "")
		list.addIgnoreRules("/top", rules)
		for _, name := range names {
			if want := slices.Contains(git.Fields(out), name); list.covers("/top/"+name, false) != want {
				r.Fatalf("git ignores %s: %v", name, want)
			}
		}
	})
}

func FuzzNegationsHideNothing(f *testing.F) {
	for _, glob := range []string{"./a/**", "//a/[b", "~/{a,b}", `!a\`, "/"} {
		f.Add(glob, "a/b")
	}
	f.Fuzz(func(t *testing.T, glob, name string) {
		list := newList("", "")
		list.addClaudeRules([]string{"!" + glob}, "", "/project")
		list.addIgnoreRules("/project", "!"+strings.NewReplacer("\n", "", "\r", "").Replace(glob))
		equal(t, list.covers(patternPath(filepath.Join("/project", name)), true), false)
	})
}

func TestMachineDenials(t *testing.T) {
	home := files{
		"etc/managed-settings.json": deny("Read(/a/**)"), "etc/managed-settings.d/10.json": deny("Read(b)"),
		"config/settings.json": "// mine\n" + deny("Read(~/link/c/**)"), "link": "-> work/project",
		"work/project/c/f": "", "work/project/.claude/settings.json": " ",
	}.Write(t, t.TempDir())
	usual := managedDir
	t.Cleanup(func() { managedDir = usual })
	managedDir = filepath.Join(home, "etc")
	t.Setenv("HOME", home)
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(home, "config"))
	root := filepath.Join(home, "work", "project")
	equal(t, hiddenOf(t, root, "a/f", "x/a/f", "x/b/f", "c/f", "d/f"), "a/f c/f x/b/f")

	files{"config/settings.json": deny("Read")}.Write(t, home)
	equal(t, hiddenOf(t, root, "d/f"), "d/f")

	files{"config/settings.json": `{"env": {"KEY": ` + canary}.Write(t, home)
	_, err := New(Scope{Root: root}).Hidden(t.Context(), []string{"d/f"})
	equal(t, fault.From(err).Kind, fault.BadSettings)
	contains(t, err.Error(), "settings.json")
	lacks(t, err.Error(), "CANARY")
}

func TestRulesOfANestedRepositoryAndAroundIt(t *testing.T) {
	root := files{".geminiignore": "/inner/a\n", ".claude/settings.json": deny("Read(inner/b)")}.Repository(t)
	inner := testbed.Commit(t, files{
		"a": "", "b": "", "c": "", "d": "", ".gitattributes": "c filter=sops\nd filter=lfs\n",
	}.Write(t, filepath.Join(root, "inner")))
	equal(t, hiddenOf(t, inner, "a", "b", "c", "d"), "a b c")
	equal(t, hiddenOf(t, root, "inner/c", "inner/d"), "inner/c")
	files{"gemini-config.json": `{"enabled": "false"}`}.Write(t, inner)
	equal(t, hiddenOf(t, root, "inner/d", "d"), "inner/d")
}

func TestRulesAsPeopleWriteThem(t *testing.T) {
	const composed, decomposed = "donn\u00e9es", "donne\u0301es"
	for name, c := range map[string]struct{ file, rule, closed string }{
		"indented":          {".geminiignore", "  data/\t\r\n", "data/f"},
		"old line ends":     {".geminiignore", "x\rdata\r", "data/f"},
		"a leading dot":     {".geminiignore", "./data\n", "data/f"},
		"decomposed rule":   {".geminiignore", decomposed, composed + "/f"},
		"decomposed name":   {".geminiignore", composed, decomposed + "/f"},
		"decomposed denial": {".claude/settings.json", deny("Read(" + decomposed + ")"), composed + "/f"},
		"a capital":         {"data/gemini-config.json", `{"Enabled": "no", "timeout": "x"}`, "data/f"},
		"another ignore file": {
			".gemini/settings.json", `{"context":{"fileFiltering":{"customIgnoreFilePaths":["none","mine"]}}}`,
			"data/f",
		},
		"an ignore above": {"../.geminiignore", "project/data", "data/f"},
		"a denial above":  {"../.claude/settings.json", deny("Read(./project/data/**)"), "data/f"},
	} {
		t.Run(name, func(t *testing.T) {
			root := files{c.file: c.rule, "mine": "data"}.Folder(t)
			equal(t, hiddenOf(t, root, c.closed, "open/f"), c.closed)
		})
	}
}

func TestABrokenRuleInTheLastCommitHidesOnlyDeletedFiles(t *testing.T) {
	root := files{".claude/settings.json": "{", "gone": "", "kept": ""}.Repository(t)
	testbed.MustGit(t, root, "rm", "-q", "gone")
	files{".claude/settings.json": "{}"}.Write(t, root)
	equal(t, hiddenOf(t, root, "gone", "kept"), "gone")
}

func TestAPullRequestCannotHideItsOwnFiles(t *testing.T) {
	root := files{"a/gemini-config.json": `{"enabled": false}`}.Repository(t)
	testbed.Commit(t, files{"a/gemini-config.json": "{}", "b/gemini-config.json": `{"enabled": false}`,
		".claude/settings.json": deny("Read"), ".gitattributes": "* filter=crypt\n"}.Write(t, root))
	t.Chdir(root)
	equal(t, hiddenIn(t, Scope{Root: root, Base: "HEAD~"}, "a/f", "b/f"), "a/f")
}

func TestIsCredentialFile(t *testing.T) {
	for _, path := range strings.Fields(`.env .ENV a/.env.production .envrc prod.env .env~ .env.example.local
		id_rsa id_ed25519_work tls/server.key server.key.bak .npmrc
		.aws/config home/.docker/config.json terraform.tfstate.backup .envs/prod/.django
		service-account-prod.json config/secrets.yml terraform.tfstate.1700000000.backup
		prod.auto.tfvars.json prod.kubeconfig
		app-firebase-adminsdk-a1.json local.settings.json .vault_pass .bash_history`) {
		if !IsCredentialFile(path) {
			t.Errorf("%s is not taken for a credential file", path)
		}
	}
	for _, path := range strings.Fields(`.env.example .env.local.sample id_rsa.pub env.go environment.ts credentials.go
		credentials/tls.go keyboard.json config.json secrets.go id_rsa_test.go`) {
		if IsCredentialFile(path) {
			t.Errorf("%s is taken for a credential file", path)
		}
	}
}

func TestACredentialFolderAboveTheRootHides(t *testing.T) {
	top := files{".secrets/prod/eu/db.txt": canary}.Folder(t)
	for _, root := range []string{".secrets/prod", ".secrets/prod/eu"} {
		equal(t, hiddenOf(t, filepath.Join(top, root), "db.txt", "db.example"), "db.txt")
	}
}

func TestNoKindOfCheckoutIsHiddenByItsPlace(t *testing.T) {
	main := files{"a.go": "a\n"}.Repository(t)
	linked, inGit := filepath.Join(t.TempDir(), "linked"), filepath.Join(main, ".git", "trees", "inside")
	for _, args := range [][]string{
		{"worktree", "add", linked}, {"worktree", "add", inGit},
		{"-c", "protocol.file.allow=always", "submodule", "add", files{"a.go": "a\n"}.Repository(t), "sub"},
	} {
		_, err := testbed.Git(main, args...)
		testbed.Must(t, err)
	}
	scratch, err := git.NewScratch(t.Context())
	testbed.Must(t, err)
	defer scratch.Close()
	for _, root := range []string{main, linked, inGit, filepath.Join(main, "sub"), scratch.Dir} {
		hidden, err := New(Scope{Root: root}).Hidden(t.Context(), []string{"a.go", ".env"})
		if err != nil || len(hidden) != 1 || hidden[".env"] == nil {
			t.Errorf("%s: got %v, %v", root, hidden, err)
		}
	}
}
