package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/github"
	"github.com/geminiconsult/gemini-consult/internal/review"
)

// A reviewSource is the change that the flags select.
type reviewSource struct {
	change   *review.Change
	pull     *github.PullRequest // nil for local work
	settings []byte              // the project's file in a pull request's base
}

func (s reviewSource) close() {
	if s.pull != nil {
		s.pull.Close()
	}
}

func openReviewSource(ctx context.Context, a *app, opts reviewOptions) (s reviewSource, err error) {
	root, err := a.project()
	switch {
	case err != nil:
	case opts.diff != "":
		s.change, err = readPatch(ctx, a, root, opts.diff)
	case opts.pr == 0:
		opts.Paths = fromRoot(root, opts.Paths)
		s.change, err = review.Local(ctx, root, opts.Selection)
	default:
		if s.pull, err = github.Open(ctx, opts.github, root, opts.pr); err == nil {
			s.change, err = s.pull.Change(ctx, root, fromRoot(root, opts.Paths))
		}
		if err == nil {
			s.settings, err = s.pull.BaseFile(ctx, config.FileName)
		}
	}
	if err != nil {
		s.close()
	}
	return s, err
}

// readPatch can be interrupted while it waits on a pipe.
func readPatch(ctx context.Context, a *app, root, name string) (*review.Change, error) {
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
	var change *review.Change
	read := make(chan error, 1)
	go func() {
		var err error
		change, err = review.Patch(root, input)
		read <- err
	}()
	select {
	case err := <-read:
		return change, err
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
