package access

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/paths"
)

const (
	geminiIgnore = ".geminiignore"
	aiExclude    = ".aiexclude" // of Gemini Code Assist and Android Studio
)

// userIgnoreFiles returns the ignore files that apply in every project.
func (r *Rules) userIgnoreFiles(ctx context.Context) ([]string, error) {
	var files []string
	for _, home := range []string{paths.Home(), os.Getenv("GEMINI_CLI_HOME")} {
		if home != "" {
			files = append(files, filepath.Join(home, geminiIgnore), filepath.Join(home, aiExclude))
		}
	}
	custom, err := r.customIgnoreFiles(ctx, cmp.Or(os.Getenv("GEMINI_CLI_HOME"), paths.Home()))
	return append(files, custom...), err
}

// customIgnoreFiles returns the further ignore files that the Gemini CLI's settings in dir name.
func (r *Rules) customIgnoreFiles(ctx context.Context, dir string) ([]string, error) {
	file := filepath.Join(dir, ".gemini", "settings.json")
	data, _, err := r.read(ctx, file)
	if !strings.Contains(string(data), "customIgnoreFilePaths") {
		return nil, err
	}
	var settings struct {
		Context struct {
			FileFiltering struct{ CustomIgnoreFilePaths []string }
		}
	}
	// The parser's message is dropped because it may quote the file, which often holds keys.
	if jsonc.Unmarshal(data, &settings) != nil {
		return nil, fmt.Errorf("%s is not valid JSON, or its customIgnoreFilePaths is not a list", file)
	}
	return settings.Context.FileFiltering.CustomIgnoreFilePaths, nil
}

// readIgnoreFiles returns a list for each of files that exists. The files' patterns start from dir, and so do the
// paths of the files themselves unless they are absolute.
func (r *Rules) readIgnoreFiles(ctx context.Context, dir string, files []string) (lists []*patternList, _ error) {
	for _, name := range files {
		file := paths.From(dir, name)
		data, found, err := r.read(ctx, file)
		if err != nil {
			return nil, err
		}
		if name == aiExclude && strings.TrimSpace(string(data)) == "" {
			// Google documents that an empty .aiexclude blocks its whole folder.
			data = []byte("*")
		}
		if found {
			list := newList("is ignored by "+name, "to send it, take it out of "+file)
			list.addIgnoreRules(dir, string(data))
			lists = append(lists, list)
		}
	}
	return lists, nil
}

var (
	// trailingSpace matches the white space at the end of a line, less a first space that is escaped.
	trailingSpace = regexp.MustCompile(`(\\ )?\s*$`)
	// manyStars matches a part of a path that git reads as "**".
	manyStars = regexp.MustCompile(`(^|/)\*{3,}($|/)`)
)

// addIgnoreRules adds patterns in the syntax of .gitignore. As in the Gemini CLI, a line may be indented.
// A pattern that starts with "./" would match nothing in git, and is read as if it started with "/".
func (l *patternList) addIgnoreRules(dir, content string) {
	for line := range strings.Lines(strings.ReplaceAll(content, "\r", "\n")) {
		glob := trailingSpace.ReplaceAllString(strings.TrimLeft(line, " \t"), "$1")
		if strings.HasPrefix(glob, "#") {
			continue
		}
		var p pattern
		glob, p.negated = strings.CutPrefix(glob, "!")
		glob, p.dirOnly = strings.CutSuffix(glob, "/")
		glob = manyStars.ReplaceAllString(glob, "$1**$2")
		if glob == "" {
			continue
		}
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		if strings.HasSuffix(glob, "/**") {
			// In git this matches what is inside the folder, but not the folder itself.
			glob += "/*"
		}
		l.add(p, dir, glob)
	}
}
