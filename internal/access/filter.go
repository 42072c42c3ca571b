package access

import (
	"context"
	"maps"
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
// and in the clear on disk, and only running the filter would tell. Two kinds of filter are known to keep no secret
// from us: those for large files, and those that strip a notebook's outputs, which are never sent anyway.
func (r *Rules) addFiltered(ctx context.Context, names []string, hidden map[string]*source.Refusal) error {
	// By the top of each repository, the names in it and what the caller calls them.
	byTop := map[string]map[string][]string{}
	for _, name := range names {
		file := r.path(name)
		// With a base there is no top, because a pull request's files come as they were committed.
		top := r.folder(ctx, filepath.Dir(file)).top
		if top == "" {
			continue
		}
		if byTop[top] == nil {
			byTop[top] = map[string][]string{}
		}
		below, _ := paths.Within(top, file)
		byTop[top][below] = append(byTop[top][below], name)
	}
	for top, given := range byTop {
		filters, err := git.Filters(ctx, top, slices.Collect(maps.Keys(given)))
		if err != nil {
			return err
		}
		for below, filter := range filters {
			if git.StoresLargeFiles(filter) || source.IsNotebook(below) && slices.Contains(outputFilters, filter) {
				continue
			}
			for _, name := range given[below] {
				hidden[name] = source.Refused(name, UnderFilter,
					"such files are never sent; describe it, or send a copy without what is private")
			}
		}
	}
	return nil
}
