package window

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const ignoreFile = ".geminiignore"

var (
	linePadding = regexp.MustCompile(`(?m)^[ \t]+|\t[ \t]*$`)
	leadingDot  = regexp.MustCompile(`(?m)^(!?)\./`)
)

// ignored maps those of names, in the folder below, that one of the Gemini CLI's
// ignore files hides to that file's name.
func (c *checkout) ignored(ctx context.Context, below string, names []string) (map[string]string, error) {
	usual, err := c.rulesAbove(ctx, below, names)
	if err != nil {
		return nil, err
	}
	files, err := c.customIgnoreFiles(ctx)
	if err != nil {
		return nil, err
	}
	by := map[string]string{}
	for _, file := range append(files, ignoreFile) {
		rules := usual
		if file != ignoreFile {
			content, err := c.read(ctx, filepath.Join(c.top, file))
			if err != nil {
				return nil, err
			}
			rules = map[string][]byte{".": content}
		}
		hidden, err := matchIgnored(ctx, rules, below, names)
		if err != nil {
			return nil, fmt.Errorf("applying %s: %w", file, err)
		}
		for _, name := range hidden {
			by[name] = file
		}
	}
	return by, nil
}

// customIgnoreFiles returns the further ignore files that the Gemini CLI's
// settings name, the user's or the project's. They are relative to the top.
func (c *checkout) customIgnoreFiles(ctx context.Context) (files []string, _ error) {
	home, _ := os.UserHomeDir()
	for _, dir := range []string{cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), c.top} {
		file := filepath.Join(dir, ".gemini", "settings.json")
		data, err := c.read(ctx, file)
		if err != nil {
			return nil, err
		}
		if !bytes.Contains(data, []byte("customIgnoreFilePaths")) {
			continue
		}
		var settings struct {
			Context struct {
				FileFiltering struct{ CustomIgnoreFilePaths []string }
			}
		}
		if !decodeSettings(data, &settings) {
			return nil, fmt.Errorf("%s is not valid JSON, or its customIgnoreFilePaths is not a list", file)
		}
		files = text.AppendNew(files, settings.Context.FileFiltering.CustomIgnoreFilePaths...)
	}
	return files, nil
}

// asGitignore trims lines as the Gemini CLI does, and reads ./name as /name,
// which would otherwise match nothing.
func asGitignore(rules []byte) []byte {
	rules = bytes.ReplaceAll(norm.NFC.Bytes(rules), []byte("\r"), []byte("\n"))
	return leadingDot.ReplaceAll(linePadding.ReplaceAll(rules, nil), []byte("${1}/"))
}

// matchIgnored returns those of names that the rules, keyed by folder, hide. Git
// judges them in a scratch repository, where no other rule can overturn them.
func matchIgnored(ctx context.Context, rules map[string][]byte, below string, names []string) ([]string, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	scratch, err := git.NewScratch(ctx)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	root, err := os.OpenRoot(scratch.Dir) // the folders' names come from the repository
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for dir, content := range rules {
		dir = norm.NFC.String(dir)
		if err := errors.Join(root.MkdirAll(dir, 0o700), root.WriteFile(path.Join(dir, ".gitignore"), asGitignore(content), 0o600)); err != nil {
			return nil, err
		}
	}

	// Case is ignored so that another spelling cannot open a hidden file, and
	// "./" keeps a name that starts with ":" from being read as pathspec magic.
	prefix := "./" + below + "/"
	var input bytes.Buffer
	for _, name := range names {
		input.WriteString(norm.NFC.String(prefix+name) + "\x00")
	}
	cmd := git.Command(ctx, scratch.Dir, "--git-dir=.git", "--work-tree=.", "-c", "core.ignoreCase=true",
		"-c", "core.excludesFile="+os.DevNull, "check-ignore", "--no-index", "--stdin", "-z")
	cmd.Stdin = &input
	cmd.Env = append(cmd.Env, "GIT_FLUSH=0")
	out, err := git.Output(ctx, cmd)
	if git.AnsweredNo(err) {
		return nil, nil // none is ignored
	}
	matched := map[string]bool{}
	for _, name := range git.Fields(out) {
		matched[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matched[norm.NFC.String(prefix+name)] }), err
}

// rulesAbove returns the .geminiignore of each folder that holds one of names,
// keyed by the folder's path from the repository's top.
func (c *checkout) rulesAbove(ctx context.Context, below string, names []string) (map[string][]byte, error) {
	rules, seen := map[string][]byte{}, map[string]bool{}
	last := ""
	for _, name := range names {
		if path.Dir(name) == last {
			continue
		}
		last = path.Dir(name)
		for dir := path.Join(below, last); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			content, err := c.read(ctx, filepath.Join(c.top, dir, ignoreFile))
			if err != nil {
				return nil, err
			}
			if len(content) > 0 {
				rules[dir] = content
			}
		}
	}
	return rules, nil
}
