package change

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// decodeUTF16 compares again, as text, the files that git calls binary because they are UTF-16.
func (c *Change) decodeUTF16(ctx context.Context) error {
	var total atomic.Int64
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range c.files {
		if !f.Binary {
			continue
		}
		g.Go(func() error {
			old, current, err := c.versions(ctx, f)
			if err != nil || max(len(old), len(current)) > git.MaxDiffFile {
				return err
			}
			old, current = text.ToUTF8(old), text.ToUTF8(current)
			if bytes.IndexByte(old, 0) >= 0 || bytes.IndexByte(current, 0) >= 0 || len(current) == 0 && !f.Removed {
				return nil
			}
			if total.Add(int64(len(old)+len(current))) > git.MaxPatch {
				return tooLarge(fmt.Sprintf("the changed files hold more than %d MB", git.MaxPatch>>20))
			}
			patch, err := git.DiffTexts(ctx, string(old), string(current))
			if err != nil {
				return err
			}
			parsed, _, err := parse(string(patch))
			f.Binary, f.Hunks = false, nil
			if len(parsed) > 0 { // otherwise only the encoding changed
				f.Hunks = parsed[0].Hunks
			}
			return err
		})
	}
	return g.Wait()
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
	data, err := source.ReadOne(ctx, folder, name, git.MaxDiffFile)
	if err != nil {
		return nil, false
	}
	return data, true
}

// dropOutputs reduces a notebook to its cells' source, whose lines keep their numbers, and returns the rest as a
// file of its own. It withholds a notebook that it cannot read whole. For any other file it returns nil.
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
			f.Withheld = "not a whole, valid notebook, so its outputs cannot be left out"
			return nil
		}
		cells[side] = strings.Split(string(content), "\n")
	}
	// A hunk has no gaps, so each run of lines becomes one.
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
