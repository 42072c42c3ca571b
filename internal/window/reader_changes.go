package window

import (
	"context"
	"path/filepath"
)

// Changes returns the uncommitted diff of some files and the guidance for their
// folders, each within its bytes. It counts their files as read, and keeps their notes.
func (r *Reader) Changes(ctx context.Context, files []string, diffBytes, guidanceBytes int) (diff, guidance Evidence) {
	diff, err := r.window.Uncommitted(ctx, files, diffBytes)
	if err != nil {
		r.note("The diff was left out: %v.", err)
	}
	var folders []string
	for _, file := range files {
		folders = append(folders, filepath.Dir(file))
	}
	guidance = r.window.Guidance(ctx, folders, guidanceBytes)

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range []Evidence{diff, guidance} {
		r.notes = append(r.notes, e.Notes...)
		for _, file := range e.Files {
			if _, ok := r.shown[file]; !ok {
				r.files, r.shown[file] = append(r.files, file), nil
			}
		}
	}
	return diff, guidance
}
