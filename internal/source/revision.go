package source

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
)

const (
	modeSymlink = "120000"
	modeDir     = "040000"

	maxLinkHops  = 40
	maxLinkBytes = 1 << 20
)

// A Revision is the [Source] for a git tree or the index. It never touches the working files. Close it after use.
type Revision struct {
	Dir string // the root
	Rev string // a revision, or git.Index
	// Only, if set, lists the files that will be read. It saves listing the whole of a large tree.
	Only []string

	mu      sync.Mutex
	entries map[string]treeEntry

	// One git cat-file serves every Read, so that a search does not start a process for each file.
	catFile  *exec.Cmd
	requests io.Writer
	objects  *bufio.Reader
}

type treeEntry struct{ mode, object string }

// load lists the tree once. The map is not written again.
func (r *Revision) load(ctx context.Context) (map[string]treeEntry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries != nil {
		return r.entries, nil
	}
	// Lines are "MODE TYPE OBJECT\tNAME" for a tree and "MODE OBJECT STAGE\tNAME" for the index.
	args, objectField := []string{"ls-tree", "-r", "-z", "--end-of-options", r.Rev}, 2
	if r.Rev == git.Index {
		args, objectField = []string{"ls-files", "--stage", "-z"}, 1
	}
	// More names might not fit on a command line, so the whole tree is listed instead.
	if len(r.Only) <= 100 {
		args = slices.Concat([]string{"--literal-pathspecs"}, args, r.Only)
	}
	lines, err := git.List(ctx, r.Dir, args...)
	if err != nil {
		return nil, fmt.Errorf("reading revision %q: %w", r.Rev, err)
	}
	entries := map[string]treeEntry{".": {mode: modeDir}}
	for _, line := range lines {
		head, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(head)
		entries[name] = treeEntry{fields[0], fields[objectField]}
		for dir := path.Dir(name); entries[dir].mode == ""; dir = path.Dir(dir) {
			entries[dir] = treeEntry{mode: modeDir}
		}
	}
	r.entries = entries
	return entries, nil
}

// Has reports whether the revision has an entry of any kind by that name.
func (r *Revision) Has(ctx context.Context, name string) (bool, error) {
	entries, err := r.load(ctx)
	return entries[name].mode != "", err
}

// List implements [Source].
func (r *Revision) List(ctx context.Context, dir string) (Listing, error) {
	entries, err := r.load(ctx)
	var all Listing
	for name, entry := range entries {
		switch {
		case entry.mode == modeDir || !paths.Below(dir, name):
		case entry.mode == git.SubmoduleMode:
			all.LeftOut = append(all.LeftOut, submodule(name))
		default:
			all.Files = append(all.Files, name)
		}
	}
	return all, err
}

func submodule(name string) *Refusal {
	return Refused(name, "belongs to a submodule, whose files this revision does not hold",
		"review the submodule in its own folder")
}

// Resolve implements [Source].
func (r *Revision) Resolve(ctx context.Context, name string) (string, bool, error) {
	entries, err := r.load(ctx)
	if err != nil {
		return "", false, err
	}
	at, rest := ".", strings.Split(name, "/")
	for hops := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		switch entry := entries[next]; {
		case next == "..":
			return "", false, OutsideRoot(name)
		case entry.mode == "":
			return "", false, notFound(name)
		case entry.mode == git.SubmoduleMode:
			return "", false, submodule(name)
		case entry.mode != modeSymlink:
			at = next
		case hops == maxLinkHops:
			return "", false, Refused(name, "is a loop of symlinks", "name the file by its real path")
		default:
			link, err := r.Read(ctx, next, maxLinkBytes)
			if err != nil {
				return "", false, err
			}
			if path.IsAbs(string(link)) {
				return "", false, OutsideRoot(name)
			}
			rest = append(strings.Split(string(link), "/"), rest...)
			hops++
		}
	}
	return at, entries[at].mode == modeDir, nil
}

// Read implements [Source].
func (r *Revision) Read(ctx context.Context, name string, limit int) ([]byte, error) {
	entries, err := r.load(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if r.catFile == nil {
		if err := r.start(); err != nil {
			return nil, fmt.Errorf("starting git: %w", err)
		}
	}
	var size int
	if _, err = fmt.Fprintln(r.requests, entries[name].object); err == nil {
		_, err = fmt.Fscanf(r.objects, "%d\n", &size)
	}
	if err == nil && size <= limit {
		// A newline follows the content.
		data := make([]byte, size+1)
		if _, err = io.ReadFull(r.objects, data); err == nil {
			return data[:size], nil
		}
	}
	// git's answer has not been read to its end. Starting git again is quicker than skipping a huge file.
	r.stop()
	if err == nil {
		return nil, tooLarge(name, limit)
	}
	return nil, Refused(name, "is missing from this clone's objects", "use a clone made without --filter")
}

// start starts git cat-file, which outlives the context of any one Read.
func (r *Revision) start() (err error) {
	cmd := git.Command(context.Background(), r.Dir, "cat-file", "--batch=%(objectsize)")
	if r.requests, err = cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r.catFile, r.objects = cmd, bufio.NewReader(out)
	return nil
}

// Close ends the git process that reads the files. A later Read starts another.
func (r *Revision) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop()
}

func (r *Revision) stop() {
	if r.catFile != nil {
		// Cancel fails if git has already exited, and Wait only reports the kill.
		_ = r.catFile.Cancel()
		_ = r.catFile.Wait()
		r.catFile = nil
	}
}
