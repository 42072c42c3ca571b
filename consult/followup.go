package consult

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxTriedAlone bounds the earlier files that are tried one by one when they fail together.
const maxTriedAlone = 50

// carried is what a follow-up takes over from the exchange before it. It is stored in that one's result.
type carried struct {
	Model  string   `json:"model,omitempty"` // as asked for, whichever answered
	Models []string `json:"models,omitempty"`
	// Files are as in a request, and relative to the root if they are in it.
	Files []string `json:"files,omitempty"`
	// Outside are the files beyond the root that the command line attached.
	Outside []string `json:"outside,omitempty"`
}

// inherited is what followUp passes on to the later steps.
type inherited struct {
	notes   []string
	outside []string // stays with the thread, though this request may not read it
}

func (r Request) fromCommandLine() bool { return r.FilesFrom != "" }

func (r *Request) note(format string, args ...any) {
	r.inherited.notes = append(r.inherited.notes, fmt.Sprintf(format, args...))
}

// followUp gives a question in a thread, or in a branch, the model and the files
// of the exchange before it. Faults in the request are left for prepare to report.
func (s *Service) followUp(ctx context.Context, r Request) Request {
	if r.Thread == "" && r.BranchFrom == "" || !s.Settings().IncludeHistory || s.options.MaxHistory == 0 {
		return r
	}
	thread := history.Conversation{Owner: Owner(ctx), Kind: history.Named, Name: strings.TrimSpace(r.Thread)}
	last, err := s.options.Store.Recall(ctx, thread, r.BranchFrom, 1)
	if err != nil || len(last) == 0 {
		return r
	}
	var stored storedResult
	_ = json.Unmarshal(last[0].Result, &stored) // an imported entry may have none
	if stored.Carried == nil && len(last[0].Files) > 0 && len(r.Files) == 0 {
		r.note("The files of the earlier exchange were not sent again: attach those that matter.")
	}
	from := cmp.Or(stored.Carried, &carried{Model: last[0].Model})
	s.inheritModel(&r, from)
	s.inheritFiles(ctx, &r, from)
	return r
}

func (s *Service) inheritModel(r *Request, from *carried) {
	if r.Model != "" || len(r.Models) > 0 {
		return
	}
	for _, model := range text.AppendNew(slices.Clone(from.Models), from.Model) {
		if _, err := s.checkModel(model); err != nil {
			r.note("The thread's model was not kept: %v.", err)
			return
		}
	}
	r.Model, r.Models = from.Model, from.Models
}

// inheritFiles adds the earlier files that today's rules allow, and notes the others.
func (s *Service) inheritFiles(ctx context.Context, r *Request, from *carried) {
	earlier := s.readableAgain(ctx, r, from)
	if len(earlier) == 0 {
		return
	}
	own := r.Files
	try := func(files ...string) error {
		trial := *r
		trial.Files, trial.Progress = slices.Concat(files, own), nil
		_, err := s.prepare(ctx, trial, func(llm.Spec) {})
		return err
	}
	err := try(earlier...)
	switch {
	case err == nil:
		r.Files = slices.Concat(earlier, own)
	case try() != nil: // the fault is the request's own
	case len(earlier) > maxTriedAlone:
		r.note("The thread's %d earlier files were not sent again: %s.", len(earlier), fault.From(err).Message)
	default:
		var usable []string
		for _, file := range earlier {
			if err := try(append(usable, file)...); err != nil {
				r.note("An earlier file of the thread was not sent again: %s.", fault.From(err).Message)
				continue
			}
			usable = append(usable, file)
		}
		r.Files = slices.Concat(usable, own)
	}
}

// readableAgain returns, as absolute paths, the earlier files that this caller could have named.
func (s *Service) readableAgain(ctx context.Context, r *Request, from *carried) (files []string) {
	place, _ := s.Place(ctx, Where{Dir: r.Dir, Root: r.Root})
	var withheld []string
	for _, file := range from.Files {
		switch {
		case filepath.IsLocal(file) && place.Root != "":
			files = append(files, filepath.Join(place.Root, file))
		case filepath.IsAbs(file) && !r.fromCommandLine(): // the rules for a server's files decide
			files = append(files, file)
		default:
			withheld = append(withheld, filepath.Base(file))
		}
	}
	for _, file := range from.Outside {
		// An imported entry could name any file, so the store must remember this one being attached.
		attached, _ := s.options.Store.WasAttached(ctx, file)
		if attached && r.fromCommandLine() {
			files = append(files, file)
			continue
		}
		withheld = append(withheld, filepath.Base(file))
		r.inherited.outside = append(r.inherited.outside, file)
	}
	if len(withheld) > 0 {
		r.note("Earlier files of the thread were not sent again, since they are outside the project: %.500s.", strings.Join(withheld, ", "))
	}
	return files
}

// carry returns what a follow-up will take over, and the outside files that the command line has now attached.
func (s *Service) carry(c consultation) (next *carried, attached []string) {
	r := c.request
	next = &carried{Models: r.Models}
	if len(r.Models) == 0 {
		next.Model = s.Redact(cmp.Or(r.Model, s.defaultModel()))
	}
	for _, file := range r.Files {
		file = s.Redact(c.absolute(file))
		below, _ := filepath.Rel(c.place.Root, file)
		switch {
		case filepath.IsLocal(below):
			next.Files = text.AppendNew(next.Files, filepath.ToSlash(below))
		case r.fromCommandLine():
			attached = text.AppendNew(attached, file)
		default:
			next.Files = text.AppendNew(next.Files, file)
		}
	}
	next.Outside = text.AppendNew(slices.Clone(r.inherited.outside), attached...)
	return next, attached
}

// absolute makes an entry of Files mean the same from any folder.
func (c *consultation) absolute(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	if c.request.fromCommandLine() {
		return filepath.Join(realPath(c.request.FilesFrom), file)
	}
	// A server looks in the caller's folder too.
	path := file
	if end := strings.IndexAny(file, ":*?{"); end >= 0 {
		path = file[:end]
	}
	if _, err := os.Stat(filepath.Join(c.place.Dir, path)); err == nil {
		return filepath.Join(c.place.Dir, file)
	}
	return filepath.Join(c.place.Root, file)
}
