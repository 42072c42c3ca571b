package review

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// readUTF16 gives their lines to the files that git calls binary only because
// they are, or were, UTF-16.
func (c *Change) readUTF16(ctx context.Context) error {
	var total atomic.Int64
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range c.files {
		if !f.binary {
			continue
		}
		g.Go(func() error {
			old, current, ok, err := c.utf16Versions(ctx, f)
			if !ok {
				return err
			}
			if total.Add(int64(len(old)+len(current))) > git.MaxPatch {
				return tooLarge(fmt.Sprintf("the changed UTF-16 files hold more than %d MB", git.MaxPatch>>20))
			}
			patch, err := git.DiffTexts(ctx, old, current)
			if err != nil {
				return err
			}
			parsed, _, err := parse(string(patch))
			if f.binary = false; len(parsed) > 0 { // otherwise only the encoding changed
				f.hunks = parsed[0].hunks
			}
			return err
		})
	}
	return g.Wait()
}

// utf16Versions returns a file before and after, if both are text and either is UTF-16.
func (c *Change) utf16Versions(ctx context.Context, f *file) (old, current string, ok bool, err error) {
	var oldData, data []byte
	if !f.created {
		if oldData, err = git.Blob(ctx, c.root, f.oldObject); err != nil {
			return "", "", false, err
		}
	}
	switch {
	case f.removed:
	case c.rev == git.WorkTree:
		if data, ok = c.workingFile(f.path); !ok {
			return "", "", false, nil
		}
	default:
		if data, err = git.Blob(ctx, c.root, f.object); err != nil {
			return "", "", false, err
		}
	}
	if !isUTF16(oldData) && !isUTF16(data) || max(len(oldData), len(data)) > git.MaxDiffFile {
		return "", "", false, nil
	}
	old, oldErr := text.Decode(oldData)
	current, currentErr := text.Decode(data)
	return old, current, oldErr == nil && currentErr == nil, nil
}

func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
}
