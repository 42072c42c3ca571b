// Package workspace turns a caller's folder into a root, from which files are read, and a [Policy].
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Workspace is the project that a process serves. It is safe for concurrent use.
type Workspace struct {
	// Project is the real path of the project's root. With "", no file is read.
	Project string
	// Named says that the user chose Project, so a caller's folder cannot replace it.
	Named bool
	// StartDir is the real path of the folder that the process was started for.
	StartDir string
	// Remote says that a caller cannot make a folder readable by naming it. It is set for the HTTP server.
	Remote bool

	// Sources says where the settings are. Its ProjectRoot also identifies the project's toggle.
	Sources config.Sources
	// Fixed, if set, are the settings of every request. Sources is then not read.
	Fixed *config.Settings
	// StateDir keeps the toggle. With "", the toggle lasts as long as the Workspace.
	StateDir string
	// Fault is a fault in the set-up of the process. Every request fails with it.
	Fault error

	toggle atomic.Pointer[bool]
}

// Where says where a caller works. The zero value is the project.
type Where struct {
	// Dir is the folder that the caller works in now. It can make a folder readable, so it must come from the user
	// or their client, and never from a model.
	Dir string
	// Root names a worktree of the project, and beats Dir. Anyone may give it.
	Root string
}

// A Client is what a program such as Claude Code, and not its model, says about its folders.
type Client struct {
	Dir    string   // stands in for an empty Where.Dir
	Opened []string // the folders that the user has opened in it
}

type clientKey struct{}

// WithClient gives the requests made with the context their client's folders.
func WithClient(ctx context.Context, c Client) context.Context {
	return context.WithValue(ctx, clientKey{}, c)
}

// A Policy is all that one request may do: its settings, and the folders that it may read.
type Policy struct {
	config.Settings

	Root    string   // the folder that is read; "" for none
	NoFiles error    // why Root is ""; nil otherwise
	Dir     string   // the caller's folder, in Root
	Added   []string // further folders whose files may be attached
	Origins []string // the folders that the user works in
}

// Policy reads the settings and chooses the root for one request. With an error, which is a [*fault.Error], nothing
// may be sent, but the settings are still usable. Its kind is [fault.Disabled] if a project's file has opted out.
func (w *Workspace) Policy(ctx context.Context, where Where) (Policy, error) {
	client, _ := ctx.Value(clientKey{}).(Client)
	given := cmp.Or(where.Dir, client.Dir)
	dir := paths.Real(cmp.Or(given, w.likelyDir(client.Opened)))
	p := w.locate(dir, where.Root, client.Opened)
	p.Origins = text.AppendNew(p.Origins, w.StartDir, w.Project, p.Dir)
	if !w.Remote {
		p.Origins = text.AppendNew(p.Origins, dir)
	}
	var err error
	p.Settings, err = w.settings(p)
	switch {
	case w.Fault != nil:
		return p, w.Fault
	case where.Root != "" && p.Root == "":
		return p, p.NoFiles
	case where.Root == "" && given != "" && dir == "":
		return p, fault.New(fault.NotFound, fmt.Sprintf("the current folder %.300q no longer exists", given),
			"change to a folder of the project")
	case p.DisabledBy != "":
		message := "consultations are turned off by " + p.DisabledBy + ", which force does not override"
		return p, fault.New(fault.Disabled, message, `remove "enabled": false from that file`)
	}
	return p, err
}

// settings reads the user's settings, the project's, those of the request's root, and the limits in the settings
// files of every folder at or above the ones that the user works in.
func (w *Workspace) settings(p Policy) (config.Settings, error) {
	sources := w.Sources
	switch {
	case w.Fixed != nil:
		return *w.Fixed, nil
	case sources.ReplaceProjectFile:
		// The working tree may be a pull request's, which must not set up its own review.
		return config.Load(sources)
	}
	sources.CallerRoot = p.Root
	dirs := p.Origins
	if top, ok := git.TopLevel(p.Dir); ok && p.Dir != "" {
		// A settings file that was never committed exists only in the main worktree.
		dirs = append(dirs, git.InMainWorktree(top, p.Dir))
	}
	for _, dir := range dirs {
		for ; !slices.Contains(sources.Around, dir); dir = filepath.Dir(dir) {
			sources.Around = append(sources.Around, dir)
		}
	}
	return config.Load(sources)
}

// Unexplorable says why the model may not look around the root, or returns nil. It does not consider the settings.
func (p Policy) Unexplorable() error {
	if p.Root == "" {
		return p.NoFiles
	}
	return TooWide(p.Root)
}
