// Package access answers one question: may this file be sent, and if not, why?
//
// A file is hidden if any rule covers it. A project cannot reopen what a rule in another file hides. The rules are:
//
//   - Git's own data and credential files, which are known by their names.
//   - The files of rules in the file's folder and in each folder above it: gemini-config.json, .geminiignore,
//     .aiexclude, and the settings of Claude Code and of the Gemini CLI.
//   - The user's own files of rules, and Claude Code's settings in the folders that the user works in. These apply
//     everywhere. Their relative patterns start from each of those folders, and from each repository inside them.
//   - Any git filter, since git may keep the file encrypted. Filters for large files and notebooks are exempt.
//
// A file in a linked worktree is also hidden if its copy in the main checkout would be, because rules that were
// never committed exist only there. If a file of rules cannot be read, all that it might cover is hidden.
//
// What git merely ignores is not a matter for this package, because the user may still name such a file.
package access

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Use is a way in which a file comes to be sent. A folder that opts out of one use also opts out of the later ones.
type Use int

// The uses.
const (
	Named     Use = iota // the user or their client asked for the file
	Explored             // the model looked for it
	Automatic            // the model looked for it in a consultation that nobody asked for
	Evidence             // its diff goes with such a consultation
)

// A Scope says which rules apply.
type Scope struct {
	Root    string   // the real path that names are relative to
	Origins []string // other folders that the user works in
	Use     Use
	// Base, if set, is a revision whose files of rules replace those of the working tree. A pull request is judged by
	// its base, so that it can neither open files nor hide its own from review.
	Base string
}

// Rules judges files. It reads each file of rules once, so make a new one for each request.
// It is safe for concurrent use.
type Rules struct {
	scope Scope
	top   string           // of the repository, or the root outside one
	base  *source.Revision // nil to read the working tree

	mu      sync.Mutex
	shared  *sharedRules // nil until it is first needed
	folders map[string]*folder
}

// New returns the rules of a scope. It reads none of them yet.
func New(scope Scope) *Rules {
	top, _ := git.TopLevel(scope.Root)
	r := &Rules{scope: scope, top: cmp.Or(top, scope.Root), folders: map[string]*folder{}}
	if scope.Base != "" {
		r.base = &source.Revision{Dir: r.top, Rev: scope.Base}
	}
	return r
}

// Hidden returns the reason for each of names that may not be sent. A name is absolute or relative to the root, and
// need not exist. With an error, no file may be sent.
func (r *Rules) Hidden(ctx context.Context, names []string) (map[string]*source.Refusal, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.base != nil {
		defer r.base.Close()
	}
	hidden, err := r.judge(ctx, names)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		hint := fixRule
		if errors.Is(err, exec.ErrNotFound) {
			hint = fault.From(err).Hint
		}
		// The error is not wrapped, so that it cannot pass for the refusal of a single file.
		message := "no file can be sent until the rules on files can be read: " + err.Error()
		return nil, fault.New(fault.BadSettings, message, hint)
	}
	return hidden, nil
}

// HiddenSince is Hidden for the files of a change that began at the revision from. A file that no longer exists is
// also judged by the rules of that revision, because a rule may have been deleted together with the files it hid.
func (r *Rules) HiddenSince(ctx context.Context, from string, names []string) (map[string]*source.Refusal, error) {
	hidden, err := r.Hidden(ctx, names)
	gone := text.Filter(names, func(name string) bool { return !paths.Exists(r.path(name)) })
	if err != nil || len(gone) == 0 || from == "" || r.base != nil {
		return hidden, err
	}
	earlier, err := r.hiddenAt(ctx, from, gone)
	maps.Copy(hidden, earlier)
	return hidden, err
}

// hiddenAt is Hidden by the files of rules in a revision.
func (r *Rules) hiddenAt(ctx context.Context, rev string, names []string) (map[string]*source.Refusal, error) {
	hidden, err := New(Scope{Root: r.scope.Root, Use: r.scope.Use, Base: rev}).Hidden(ctx, names)
	if fault.Is(err, fault.BadSettings) {
		// Nobody can correct an earlier version, so it must not stop the other files.
		hidden, err = map[string]*source.Refusal{}, nil
		for _, name := range names {
			hidden[name] = source.Refused(name, "was under a rule that cannot be read",
				"commit the corrected rule first")
		}
	}
	return hidden, err
}

// HiddenByCommits returns those of names that the rules committed in HEAD hide, and those in the revision from do not.
// The user's own rules apply to both revisions and uncommitted rules to neither, so they never add a name.
func (r *Rules) HiddenByCommits(ctx context.Context, from string, names []string) (map[string]bool, error) {
	added := map[string]bool{}
	for _, rev := range []string{"HEAD", from} {
		hidden, err := r.hiddenAt(ctx, rev, names)
		if err != nil {
			return nil, err
		}
		filters, err := git.Marked(ctx, r.scope.Root, rev, names, "filter")
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if hidden[name] != nil || mayEncrypt(filters[name], name) {
				added[name] = rev != from
			}
		}
	}
	return added, nil
}

// Forbidden is [Forbidden] for a name below the root, which may itself be in a folder such as .ssh.
func (r *Rules) Forbidden(name string, isDir bool) *source.Refusal {
	file := filepath.Base(r.scope.Root) + "/" + name
	if !isDir && IsCredentialFile(r.path(name)) {
		file = r.path(name)
	}
	if why := Forbidden(file, isDir); why != nil {
		return why.Of(name)
	}
	return nil
}

func (r *Rules) judge(ctx context.Context, names []string) (map[string]*source.Refusal, error) {
	if r.shared == nil {
		var err error
		if r.shared, err = r.readShared(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.folder(ctx, r.scope.Root).err; err != nil {
		return nil, err
	}
	hidden := map[string]*source.Refusal{}
	var open []string
	for _, name := range names {
		why := r.Forbidden(name, false)
		if why == nil {
			why = r.covering(ctx, r.path(name))
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case why != nil:
			hidden[name] = why.Of(name)
		default:
			open = append(open, name)
		}
	}
	return hidden, r.addFiltered(ctx, open, hidden)
}

// covering returns the reason of the first rule that covers a file or its copy in the main checkout, or nil.
func (r *Rules) covering(ctx context.Context, file string) *source.Refusal {
	in := r.folder(ctx, filepath.Dir(file))
	if in.err != nil {
		return source.Refuse(fault.BadSettings, "", "is under a rule that cannot be read: "+in.err.Error(), fixRule)
	}
	spelled := patternPath(file)
	for _, list := range in.lists {
		if list.covers(spelled, false) {
			return list.reason
		}
	}
	if in.inMain == "" {
		return nil
	}
	return r.covering(ctx, filepath.Join(in.inMain, filepath.Base(file)))
}

func (r *Rules) path(name string) string { return paths.From(r.scope.Root, name) }

const fixRule = "correct that file, or remove it"
