package change

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// lineText returns a line as valid UTF-8, without a byte order mark or a line ending.
func lineText(raw string) string {
	return strings.ToValidUTF8(strings.TrimRight(strings.TrimPrefix(raw, "\ufeff"), "\r\n"), "\ufffd")
}

// maxPatchLines limits memory, because the parser keeps every line, even of files that are later skipped.
const maxPatchLines = 2_000_000

// parse reads a patch. The preamble is what precedes it, such as a commit message.
func parse(patch string) (files []*File, preamble string, err error) {
	if strings.Count(patch, "\n") > maxPatchLines {
		return nil, "", TooLarge("the diff is over the limit of 2 million lines")
	}
	parsed, preamble, err := gitdiff.Parse(strings.NewReader(octalBackslashes(patch)))
	if err != nil {
		return nil, "", fmt.Errorf("the diff is damaged: %s", strings.TrimPrefix(err.Error(), "gitdiff: "))
	}
	for _, p := range parsed {
		f := &File{
			Path: p.NewName, OldPath: p.OldName, Created: p.IsNew, Removed: p.IsDelete,
			Binary: p.IsBinary, Mode: p.NewMode, OldMode: p.OldMode, object: p.NewOIDPrefix, oldObject: p.OldOIDPrefix,
		}
		if f.Removed {
			f.Path = f.OldPath
		} else if f.Created {
			f.OldPath = f.Path
		}
		for _, fragment := range p.TextFragments {
			h, err := numbered(fragment)
			if err != nil {
				return nil, "", fmt.Errorf("the diff is damaged: %q: %w", f.Path, err)
			}
			f.Hunks = append(f.Hunks, h)
		}
		files = append(files, f)
	}
	return files, preamble, nil
}

// octalBackslashes writes each backslash in a quoted file name as \134, because the parser misses the closing quote of
// a name that ends in a backslash.
func octalBackslashes(patch string) string {
	lines := strings.SplitAfter(patch, "\n")
	for i, line := range lines {
		if text.HasAnyPrefix(line, "diff --git ", `--- "a/`, `+++ "b/`, `rename from "`, `rename to "`) {
			lines[i] = strings.ReplaceAll(line, `\\`, `\134`)
		}
	}
	return strings.Join(lines, "")
}

// numbered gives each line of a parsed hunk its number in the old file and in the new one.
func numbered(fragment *gitdiff.TextFragment) (Hunk, error) {
	const maxLine = 1 << 30
	possible := func(position, count int64) bool { return count == 0 || position > 0 && position < maxLine }
	if !possible(fragment.OldPosition, fragment.OldLines) || !possible(fragment.NewPosition, fragment.NewLines) {
		return nil, errors.New("a hunk has impossible line numbers")
	}
	h := make(Hunk, len(fragment.Lines))
	old, next := int(fragment.OldPosition), int(fragment.NewPosition)
	for i, l := range fragment.Lines {
		h[i].Text = lineText(l.Line)
		if l.Old() {
			h[i].Old = old
			old++
		}
		if l.New() {
			h[i].New = next
			next++
		}
	}
	return h, nil
}

var colours = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

// parseForeign is parse for a patch that the user supplied, which any tool may have made with any settings.
func parseForeign(patch string) ([]*File, string, error) {
	patch = strings.ReplaceAll(colours.ReplaceAllString(patch, ""), "\r\n", "\n")
	if !strings.Contains(patch, "\n") {
		patch = strings.ReplaceAll(patch, "\r", "\n")
	}
	if strings.Contains("\n"+patch, "\n@@@ -") {
		const hint = "diff against one parent, as in git diff HEAD^1 HEAD"
		return nil, "", badDiff("this is a merge's combined diff, which has no single old side", hint)
	}
	patch = evenOutPrefixes(patch)
	files, preamble, err := parse(patch)
	if err == nil {
		err = checkNothingLost(patch, files)
	}
	if err != nil {
		return nil, "", badDiff(err.Error(), "make it again with diff -u, or with git -c diff.noprefix=false diff")
	}
	if len(files) == 0 && strings.TrimSpace(patch) != "" {
		return nil, "", badDiff("the input is not a unified diff", "make one with git diff or diff -u")
	}
	others := otherNames(patch)
	for _, f := range files {
		f.aliases = others[f.Path]
		f.Path, f.OldPath = path.Clean(f.Path), path.Clean(f.OldPath)
	}
	return files, preamble, nil
}

var (
	gitHeader  = regexp.MustCompile(`(?m)^diff --git .*`)
	fileHeader = regexp.MustCompile(`(?m)^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n@@ -`)
)

// otherNames finds the "---" and "+++" lines that name two different files, and maps each name to the other. The
// parser keeps only one of the two, but the file must be withheld if either is hidden.
func otherNames(patch string) map[string][]string {
	others := map[string][]string{}
	for _, names := range fileHeader.FindAllStringSubmatch(patch, -1) {
		for i, name := range names {
			if unquoted, err := strconv.Unquote(name); err == nil {
				names[i] = unquoted
			}
		}
		if old, name := names[1], names[2]; old != name && old != "/dev/null" && name != "/dev/null" {
			others[old] = append(others[old], path.Clean(name))
			others[name] = append(others[name], path.Clean(old))
		}
	}
	return others
}

// checkNothingLost refuses a damaged patch whose changes the parser skipped as comments between files. That happens to
// what follows a mangled header line, and to the end of a hunk that has more lines than its @@ line says.
func checkNothingLost(patch string, files []*File) error {
	var lengths []int
	for _, f := range files {
		modeChanged := f.Mode != 0 && f.Mode != f.OldMode
		if len(f.Hunks) == 0 && !f.Created && !f.Removed && !f.Binary && !modeChanged && f.Path == f.OldPath {
			return fmt.Errorf("the diff is damaged: no change follows the header of %q", f.Path)
		}
		for _, h := range f.Hunks {
			lengths = append(lengths, len(h))
		}
	}
	// left counts down the lines that remain in the current hunk, and is negative between hunks.
	number, left := 0, -1
	for l := range strings.Lines(patch) {
		number++
		switch {
		case strings.HasPrefix(l, `\`), left == 0 && text.HasAnyPrefix(l, " ", "\n"):
			// Neither "\ No newline at end of file" nor surplus context counts as a line.
		case strings.HasPrefix(l, "@@ -") && len(lengths) > 0:
			left, lengths = lengths[0], lengths[1:]
		case left == 0 && text.HasAnyPrefix(l, "+", "-") && !strings.HasPrefix(l, "--"):
			// The hunk has ended, and this line is not the "--" of the next header or of an email's signature.
			return fmt.Errorf("the diff is damaged: line %d is past the end that its hunk's @@ line gives", number)
		default:
			left--
		}
	}
	return nil
}

// evenOutPrefixes rewrites file headers so that the parser returns names without a/ and b/. The parser drops the first
// folder of each name in a patch from git, and keeps it in any other patch. So the prefixes are removed from another
// tool's patch, and added to a patch that git made with --no-prefix. Such a patch is recognised by a "diff --git" line
// that has the same name twice.
func evenOutPrefixes(patch string) string {
	isGit, isBare := false, false
	patch = gitHeader.ReplaceAllStringFunc(patch, func(header string) string {
		isGit = true
		names := strings.TrimPrefix(header, "diff --git ")
		name := names[:len(names)/2]
		if names != name+" "+name {
			return header
		}
		isBare = true
		return "diff --git " + prefixed(name) + " " + prefixed(name)
	})
	return fileHeader.ReplaceAllStringFunc(patch, func(header string) string {
		switch names := fileHeader.FindStringSubmatch(header); {
		case isBare:
			return "--- " + prefixed(names[1]) + "\n+++ " + prefixed(names[2]) + "\n@@ -"
		case isGit:
			return header
		}
		return strings.NewReplacer("--- a/", "--- ", "+++ b/", "+++ ").Replace(header)
	})
}

// prefixed adds "a/" to a name in a header, inside its quotes if it has any.
func prefixed(name string) string {
	if rest, isQuoted := strings.CutPrefix(name, `"`); isQuoted {
		return `"a/` + rest
	}
	if name == "/dev/null" {
		return name
	}
	return "a/" + name
}
