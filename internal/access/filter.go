package access

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
)

// UnderFilter is the reason for hiding a file that git passes through a filter.
const UnderFilter = "is under a git filter, so it may be kept encrypted"

// outputFilters are the names under which the tools that strip a notebook's outputs are usually installed.
var outputFilters = []string{
	"nbstripout", "nbstrip_full", "nb-clean", "nbclean", "nbdev", "clean-nbs", "nbwipers", "jupytext",
	"jupyter_clear_output", "strip-notebook-output", "dropoutput_ipynb", "stripoutput", "strip-output", "strip",
}

// addFiltered hides those of names that git passes through a filter. Such a file may be encrypted in the repository
// and in the clear on disk, and only running the filter would tell.
func (r *Rules) addFiltered(ctx context.Context, names []string, hidden map[string]*source.Refusal) error {
	byTop := map[string][]string{}
	for _, name := range names {
		// With a base there is no top, because a pull request's files come as they were committed.
		if top := r.folder(ctx, filepath.Dir(r.path(name))).top; top != "" {
			byTop[top] = append(byTop[top], name)
		}
	}
	for top, names := range byTop {
		inRepository := make([]string, len(names))
		for i, name := range names {
			inRepository[i], _ = paths.Within(top, r.path(name))
		}
		filters, err := git.Filters(ctx, top, inRepository)
		if err != nil {
			return err
		}
		for i, name := range names {
			if mayEncrypt(filters[inRepository[i]], name) {
				hidden[name] = source.Refused(name, UnderFilter,
					"such files are never sent; describe it, or send a copy without what is private")
			}
		}
	}
	return nil
}

// mayEncrypt reports whether a file's filter hides it. Two kinds of filter are known to keep no secret from us: those
// for large files, and those that strip a notebook's outputs, which are never sent anyway.
func mayEncrypt(filter, name string) bool {
	stripsOutputs := source.IsNotebook(name) && slices.Contains(outputFilters, filter)
	return filter != "" && !git.StoresLargeFiles(filter) && !stripsOutputs
}
