package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/forge"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/review"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// openService opens the backend, and loads the policy for the project.
func (r *reviewRun) openService(ctx context.Context, sources config.Sources) (err error) {
	b := r.open(openOptions{quiet: true, sources: sources})
	r.reviewer = review.Reviewer{Service: b.Service, Terminal: true}
	r.Policy, err = b.Workspace.Policy(ctx, workspace.Where{})
	return err
}

// readChange reads the change that the flags select.
func (r *reviewRun) readChange(ctx context.Context) (err error) {
	if r.pr != 0 {
		return r.readPullRequest(ctx)
	}
	if err := r.openService(ctx, config.Sources{}); err != nil {
		return err
	}
	if r.diff == "" || r.Policy.Root == "" {
		r.Paths = fromRoot(r.Policy.Root, r.Paths)
		return r.SelectLocal(ctx, r.Selection)
	}
	const hint = "give a patch file, or - for a piped one; to compare with a branch, use --base"
	parse := func(patch io.Reader) (*change.Change, error) { return change.Patch(r.Policy.Root, patch) }
	if r.Change, err = parseInput(ctx, r.diff, hint, parse); err != nil {
		return err
	}
	// A patch is named by its content, because nothing says which other patch it follows.
	r.Subject = "the patch " + r.Change.PatchDigest
	return nil
}

func (r *reviewRun) readPullRequest(ctx context.Context) error {
	root, err := r.project()
	if err != nil {
		return err
	}
	defer func() { r.Policy.Root = root }()
	site := forge.FromEnv(os.Getenv)
	if err := site.CheckToken(); err != nil && r.Posts && !r.demo && !r.dryRun {
		return err
	}
	if r.pull, err = site.Open(ctx, root, r.pr); err != nil {
		return err
	}
	cobra.OnFinalize(r.pull.Close)
	proposal, err := r.pull.Change(ctx, root, fromRoot(root, r.Paths))
	if err != nil {
		return err
	}
	// The demo's script must not pass for the pull request's real review.
	if !r.demo {
		if r.memory, err = r.pull.Previous(ctx); err != nil {
			return err
		}
	}
	r.Change, r.Subject, r.Earlier = proposal.Change, proposal.Subject, r.memory.State
	return r.openService(ctx, config.Sources{ReplaceProjectFile: true, ProjectFile: proposal.Settings})
}

// fromRoot makes paths that were typed in a folder of the project relative to its root.
func fromRoot(root string, typed []string) []string {
	here := paths.Here(root)
	return text.Each(typed, func(name string) string {
		// Only an absolute name can be within root.
		if below, ok := paths.Within(root, name); ok {
			return below
		}
		// A colon starts git's own syntax.
		if filepath.IsAbs(name) || strings.HasPrefix(name, ":") {
			return name
		}
		return filepath.ToSlash(filepath.Join(here, name))
	})
}
