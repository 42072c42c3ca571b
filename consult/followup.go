package consult

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// carried is what a follow-up takes over from the exchange before it. It is stored in that one's result.
type carried struct {
	Model  string   `json:"model,omitempty"` // as asked for, whichever answered
	Models []string `json:"models,omitempty"`
	// Files are as in a request, and relative to the root if they are in it.
	Files []string `json:"files,omitempty"`
	// Outside are the files beyond the root that the command line attached.
	Outside []string `json:"outside,omitempty"`
}

// continueThread gives a question in a thread, or in a branch, the model of the exchange before it, and notes that
// exchange's files for earlierFiles.
//
// If that model may no longer be used, the usual one takes over, but only at the same provider. A thread that was
// held with a local model must never go elsewhere unless the user names the new model.
func (s *Service) continueThread(ctx context.Context, c *consultation) error {
	r, p := &c.request, c.policy
	if r.Thread == "" && r.BranchFrom == "" || !remembers(p) {
		return nil
	}
	thread := history.Conversation{Owner: Owner(ctx), Kind: history.Named, Name: strings.TrimSpace(r.Thread)}
	last, _ := s.options.Store.Recall(ctx, thread, r.BranchFrom, 1) // recall reports a failure
	if len(last) == 0 {
		return nil
	}
	var stored storedResult
	_ = json.Unmarshal(last[0].Result, &stored) // an imported entry may have none
	c.earlier = *cmp.Or(stored.Carried, &carried{Model: last[0].Model})
	if r.Model != "" || len(r.Models) > 0 {
		return nil
	}
	models := text.AppendNew(slices.Clone(c.earlier.Models), c.earlier.Model)
	_, err := s.Models(p, models, "")
	switch {
	case err == nil:
		r.Model, r.Models = c.earlier.Model, c.earlier.Models
	case slices.ContainsFunc(models, func(m string) bool { return llm.Provider(m) == llm.Provider(p.Model.Value) }):
		c.note("The thread's model was not kept: %v.", err)
	default:
		why := fault.From(err)
		return fault.New(why.Kind, "the thread's model cannot be used: "+why.Message,
			why.Hint+"; or name another model, which is then sent the whole thread")
	}
	return nil
}

// remembers reports whether earlier exchanges are sent.
func remembers(p workspace.Policy) bool {
	return p.IncludeHistory.Value && p.MaxHistoryEntries.Value > 0
}

// earlierFiles returns, as absolute paths, those files of the exchange before that this caller could have named.
func (s *Service) earlierFiles(ctx context.Context, c *consultation) (files []string) {
	var withheld, unread []string
	for _, file := range c.earlier.Files {
		switch {
		case filepath.IsLocal(file) && c.policy.Root != "":
			files = append(files, filepath.Join(c.policy.Root, file))
		case filepath.IsAbs(file) && !c.request.fromCommandLine() && c.reader != nil: // a server's rules decide
			files = append(files, file)
		default:
			withheld = append(withheld, filepath.Base(file))
		}
	}
	for _, file := range c.earlier.Outside {
		// An imported entry could name any file, so the store must remember that this one was attached.
		if attached, _ := s.options.Store.WasAttached(ctx, file); attached && c.request.fromCommandLine() {
			files = append(files, file)
		} else {
			withheld, unread = append(withheld, filepath.Base(file)), append(unread, file)
		}
	}
	c.earlier.Outside = unread // these stay with the thread, though this request may not read them
	if len(withheld) > 0 {
		c.note("Earlier files of the thread were not sent again, since they are outside the project: %.500s.",
			strings.Join(withheld, ", "))
	}
	return files
}

// carry returns what a follow-up will take over, and the outside files that the command line has now attached.
func (s *Service) carry(c consultation) (next *carried, attached []string) {
	r := c.request
	next = &carried{Models: r.Models}
	if len(r.Models) == 0 {
		next.Model = s.Redact(cmp.Or(r.Model, c.policy.Model.Value))
	}
	for _, file := range r.Files {
		file = s.Redact(c.absolute(file))
		switch below, inRoot := paths.Within(c.policy.Root, file); {
		case inRoot:
			next.Files = text.AppendNew(next.Files, below)
		case r.fromCommandLine():
			attached = text.AppendNew(attached, file)
		default:
			next.Files = text.AppendNew(next.Files, file)
		}
	}
	next.Outside = text.AppendNew(slices.Clone(c.earlier.Outside), attached...)
	return next, attached
}

// absolute makes an entry of Files mean the same from any folder.
func (c *consultation) absolute(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	if c.request.fromCommandLine() {
		return filepath.Join(paths.Real(c.request.FilesFrom), file)
	}
	// A server looks in the caller's folder too.
	path := file
	if end := strings.IndexAny(file, ":*?{"); end >= 0 {
		path = file[:end]
	}
	if _, err := os.Stat(filepath.Join(c.policy.Dir, path)); err == nil {
		return filepath.Join(c.policy.Dir, file)
	}
	return filepath.Join(c.policy.Root, file)
}
