package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/forge"
	"github.com/geminiconsult/gemini-consult/internal/review"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// A reviewSource is the change that the flags select, and the service that is to review it.
type reviewSource struct {
	review.Task
	pull    forge.Forge // nil for local work
	service *backend
	root    string
	memory  forge.Memory
}

func (s *reviewSource) close() {
	if s.service != nil {
		s.service.Close()
	}
	if s.pull != nil {
		s.pull.Close()
	}
}

// open reads the change. The caller closes the source, even after an error.
func (s *reviewSource) open(ctx context.Context, a *app, opts reviewOptions) (err error) {
	s.Options, s.Posts = opts.Options, opts.post
	if s.root, err = a.project(); err != nil {
		return err
	}
	if opts.pr != 0 {
		return s.openPullRequest(ctx, a, opts)
	}
	if s.service, err = a.open(openOptions{quiet: true}); err != nil {
		return err
	}
	if s.Policy, err = s.service.workspace.Policy(ctx, workspace.Where{}); err != nil {
		return err
	}
	s.root = s.Policy.Root
	if opts.diff != "" && s.root != "" {
		if s.Change, err = readPatch(ctx, a, s.root, opts.diff); err == nil {
			s.Subject = review.PatchSubject(s.Change)
		}
		return err
	}
	opts.Paths = fromRoot(s.root, opts.Paths)
	return s.SelectLocal(ctx, opts.Selection)
}

// openPullRequest takes the project's settings from the base, since the pull request is not trusted.
func (s *reviewSource) openPullRequest(ctx context.Context, a *app, opts reviewOptions) (err error) {
	if s.pull, err = opts.site.Open(ctx, s.root, opts.pr); err != nil {
		return err
	}
	proposal, err := s.pull.Change(ctx, s.root, fromRoot(s.root, opts.Paths))
	if err != nil {
		return err
	}
	if !a.demo { // The demo's script must not pass for the pull request's real review.
		if s.memory, err = s.pull.Previous(ctx); err != nil {
			return err
		}
	}
	s.Change, s.Subject, s.Earlier = proposal.Change, proposal.Subject, s.memory.State
	sources := config.Sources{ReplaceProjectFile: true, ProjectFile: proposal.Settings}
	if s.service, err = a.open(openOptions{quiet: true, sources: sources}); err != nil {
		return err
	}
	s.Policy, err = s.service.workspace.Policy(ctx, workspace.Where{})
	s.Policy.Root = s.root
	return err
}

// readPatch can be interrupted while it waits on a pipe.
func readPatch(ctx context.Context, a *app, root, name string) (*change.Change, error) {
	input := a.stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, &fault.Error{Kind: fault.NotFound, Message: "reading the diff: " + err.Error(), Hint: "give a patch file, or - for stdin; to compare with a branch, use --base"}
		}
		defer file.Close()
		input = file
	} else if _, ok := terminal(a.stdin); ok {
		return nil, fault.Invalid("pipe one in: git diff | gemini-consult review --diff -", "--diff - needs a patch on stdin")
	}
	var patch *change.Change
	read := make(chan error, 1)
	go func() {
		var err error
		patch, err = change.Patch(root, input)
		read <- err
	}()
	select {
	case err := <-read:
		return patch, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// fromRoot makes paths that were typed in a folder of the project relative to its root.
func fromRoot(root string, paths []string) []string {
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err == nil {
		here, err = filepath.Rel(root, here)
	}
	if err != nil || !filepath.IsLocal(here) {
		here = "."
	}
	rooted := slices.Clone(paths)
	for i, path := range paths {
		if below, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(below) { // it is absolute
			rooted[i] = filepath.ToSlash(below)
		} else if !filepath.IsAbs(path) && !strings.HasPrefix(path, ":") { // ":" starts git's own syntax
			rooted[i] = filepath.ToSlash(filepath.Join(here, path))
		}
	}
	return rooted
}
