package change

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// compareAsText gives hunks to the text files that git reported as binary. Git does that if a file is UTF-16, holds a
// NUL byte or has the attribute "binary".
func (c *Change) compareAsText(ctx context.Context) error {
	texts, total := map[string]string{}, 0
	for i, f := range c.files {
		if !f.Binary || f.isImage() {
			continue
		}
		old, current, err := c.versions(ctx, f)
		if err != nil {
			return err
		}
		before, after := f.asText(old), f.asText(current)
		// The file stays binary if it is too large, or if its last version is not text.
		if max(len(old), len(current)) > git.MaxDiffFile || after == "" && (!f.Removed || before == "") {
			f.Incomplete = strings.HasPrefix(string(current), "#!")
			continue
		}
		if total += len(before) + len(after); total > git.MaxPatch {
			return TooLarge(fmt.Sprintf("the changed files hold more than %d MB", git.MaxPatch>>20))
		}
		texts[fmt.Sprint("before/", i)], texts[fmt.Sprint("after/", i)] = before, after
		f.Binary = false
		if slices.Contains(text.ToUTF8(current), 0) {
			f.Note = "has NUL bytes, and was sent without them"
		}
	}
	compared, err := compare(ctx, texts)
	for _, f := range compared {
		// Each file was named after its index in c.files.
		i, _ := strconv.Atoi(path.Base(f.Path))
		c.files[i].Hunks = f.Hunks
	}
	return err
}

// compare returns the changes between two sets of texts. The key "before/NAME" holds the old text of a file, and
// "after/NAME" holds the new one.
func compare(ctx context.Context, texts map[string]string) ([]*File, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	patch, err := git.DiffFolders(ctx, texts)
	if err != nil {
		return nil, err
	}
	files, _, err := parse(string(patch))
	return files, err
}

// asText returns one version of the file without its NUL bytes, or "" if it is binary. Content with NUL bytes is text
// if the rest is valid UTF-8, and if the file is source code or a script, or has more lines than NUL bytes.
func (f *File) asText(data []byte) string {
	content := string(text.ToUTF8(data))
	nuls := strings.Count(content, "\x00")
	isCode := f.IsSource() || strings.HasPrefix(content, "#!")
	if nuls == 0 || utf8.ValidString(content) && (isCode || nuls < strings.Count(content, "\n")) {
		return strings.ReplaceAll(content, "\x00", "")
	}
	return ""
}

// versions returns a file's content before and after the change. A working file that cannot be read is empty.
func (c *Change) versions(ctx context.Context, f *File) (old, current []byte, err error) {
	if !f.Created {
		if old, err = git.Blob(ctx, c.Root, f.oldObject); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case f.Removed:
	case c.To == git.WorkTree:
		current, _ = c.workingFile(ctx, f.Path)
	default:
		current, err = git.Blob(ctx, c.Root, f.object)
	}
	return old, current, err
}

// workingFile reads a regular file below the root that is small enough to compare. It follows no symlink.
func (c *Change) workingFile(ctx context.Context, name string) ([]byte, bool) {
	folder := source.Folder(c.Root)
	if target, _, err := folder.Resolve(ctx, name); err != nil || target != name {
		return nil, false
	}
	data, err := folder.Read(ctx, name, git.MaxDiffFile)
	return data, err == nil
}

// dropOutputs removes from a Jupyter notebook all lines but the source of its cells, which keep their numbers. It
// returns the removed lines as a separate File, so that they can be searched for secrets. It withholds a notebook that
// is partial or invalid. It returns nil for such a notebook, and for any other kind of file.
func (f *File) dropOutputs() (outputs *File) {
	if !source.IsNotebook(f.Path) && !source.IsNotebook(f.OldPath) || len(f.Hunks) == 0 {
		return nil
	}
	whole := f.Hunks[0]
	cells := map[Side][]string{}
	for side, name := range map[Side]string{Before: f.OldPath, After: f.Path} {
		lines := whole.On(side)
		content, err := source.Text(name, []byte(lines.Text()))
		if err != nil || len(f.Hunks) > 1 || len(lines) > 0 && lines[0].Number(side) != 1 {
			f.Withheld, f.Incomplete = "not a whole, valid notebook, so its outputs cannot be left out", !f.Removed
			return nil
		}
		cells[side] = strings.Split(string(content), "\n")
	}
	// Each line goes to f if it is part of a cell's source, and otherwise to outputs. A hunk may have no gaps, so a
	// new hunk starts whenever the owner changes.
	outputs = &File{Path: f.Path, OldPath: f.OldPath}
	f.Hunks = nil
	var last *File
	for _, l := range whole {
		side, owner := Side(l.Deleted()), outputs
		if kept := cells[side][l.Number(side)-1]; kept != "" {
			l.Text, owner = kept, f
		}
		if owner != last {
			owner.Hunks, last = append(owner.Hunks, nil), owner
		}
		owner.Hunks[len(owner.Hunks)-1] = append(owner.Hunks[len(owner.Hunks)-1], l)
	}
	return outputs
}
