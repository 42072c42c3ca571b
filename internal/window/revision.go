package window

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/git"
)

const (
	modeSymlink   = "120000"
	modeSubmodule = "160000"
	modeDir       = "040000"

	maxLinkHops  = 40
	maxLinkBytes = 1 << 20
)

// revision is the source for a git tree or the index. It never touches the working files.
type revision struct {
	dir, rev string
	since    string // what rev is compared with, or empty for HEAD
	whole    bool   // names are relative to the repository's top, not to dir

	mu      sync.Mutex
	entries map[string]treeEntry
	objects *objectReader
}

type treeEntry struct{ mode, object string }

// load lists the tree once. The map is not written again.
func (r *revision) load(ctx context.Context) (map[string]treeEntry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries != nil {
		return r.entries, nil
	}
	dir := r.dir
	if top, ok := git.TopLevel(dir); ok && r.whole {
		dir = top
	}
	// Lines are "MODE TYPE OBJECT\tNAME" for a tree and "MODE OBJECT STAGE\tNAME" for the index.
	args, objectField := []string{"ls-tree", "-r", "-z", "--end-of-options", r.rev}, 2
	if r.rev == git.Index {
		args, objectField = []string{"ls-files", "--stage", "-z"}, 1
	}
	out, err := git.Run(ctx, dir, args...)
	if err != nil {
		return nil, fmt.Errorf("reading revision %q: %w", r.rev, err)
	}
	entries := map[string]treeEntry{".": {mode: modeDir}}
	for _, line := range git.Fields(out) {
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

func (r *revision) list(ctx context.Context, dir string) (listing, error) {
	entries, err := r.load(ctx)
	var all listing
	for name, entry := range entries {
		switch {
		case entry.mode == modeDir || !isBelow(dir, name):
		case entry.mode == modeSubmodule:
			all.leftOut = append(all.leftOut, submodule(name))
		default:
			all.files = append(all.files, name)
		}
	}
	return all, err
}

func submodule(name string) *refusal {
	return refused(name, "belongs to a submodule, whose files this revision does not hold", "review the submodule in its own folder")
}

func (*revision) ignored(context.Context, string) ([]string, error) { return nil, nil }

func (r *revision) resolve(ctx context.Context, name string) (string, bool, error) {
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
			return "", false, outsideRoot(name)
		case entry.mode == "":
			return "", false, notFound(name)
		case entry.mode == modeSubmodule:
			return "", false, submodule(name)
		case entry.mode != modeSymlink:
			at = next
		case hops == maxLinkHops:
			return "", false, refused(name, "is a loop of symlinks", "name the file by its real path")
		default:
			link, err := r.blob(ctx, name, entry.object, maxLinkBytes)
			if err != nil {
				return "", false, err
			}
			if path.IsAbs(string(link)) {
				return "", false, outsideRoot(name)
			}
			rest = append(strings.Split(string(link), "/"), rest...)
			hops++
		}
	}
	return at, entries[at].mode == modeDir, nil
}

func (r *revision) read(ctx context.Context, names []string, limit int, each func(string, []byte, error)) {
	entries, err := r.load(ctx)
	for _, name := range names {
		if err != nil {
			each(name, nil, err)
			continue
		}
		data, err := r.blob(ctx, name, entries[name].object, limit)
		each(name, data, err)
	}
}

func (r *revision) blob(ctx context.Context, name, object string, limit int) (data []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if r.objects == nil {
		if r.objects, err = startObjectReader(r.dir); err != nil {
			return nil, err
		}
	}
	size, err := r.objects.request(object)
	if err == nil && size <= limit {
		data = make([]byte, size+1) // a newline follows the content
		if _, err = io.ReadFull(r.objects.out, data); err == nil {
			return data[:size], nil
		}
	}
	// The stream is out of step, and a new git is quicker than draining a huge file.
	r.stop()
	if err == nil {
		return nil, fileTooLarge(name, limit)
	}
	return nil, refused(name, "is missing from this clone's objects", "use a clone made without --filter")
}

func (r *revision) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop()
}

func (r *revision) stop() {
	if r.objects != nil {
		r.objects.kill()
		_ = r.objects.cmd.Wait() // it reports the kill
		r.objects = nil
	}
}

// objectReader is a running git cat-file, so that a read does not cost a process.
type objectReader struct {
	cmd  *exec.Cmd
	kill context.CancelFunc
	in   io.Writer
	out  *bufio.Reader
}

func startObjectReader(dir string) (*objectReader, error) {
	ctx, kill := context.WithCancel(context.Background())
	cmd := git.Command(ctx, dir, "cat-file", "--batch=%(objectsize)")
	var out io.Reader
	in, err := cmd.StdinPipe()
	if err == nil {
		out, err = cmd.StdoutPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, fmt.Errorf("starting git: %w", err)
	}
	return &objectReader{cmd, kill, in, bufio.NewReader(out)}, nil
}

// request asks for an object and returns the size of the content that follows.
func (o *objectReader) request(object string) (size int, err error) {
	if _, err := fmt.Fprintln(o.in, object); err != nil {
		return 0, err
	}
	_, err = fmt.Fscanf(o.out, "%d\n", &size)
	return size, err
}
