package window

import (
	"context"
	"errors"
	"fmt"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// addFolder adds the visible text files that a folder or glob covers. It notes the others, except for those that
// git ignores.
func (a *attachment) addFolder(ctx context.Context, spec string, s selection) error {
	if s.target == "." && s.view.tooWide != nil {
		return s.view.tooWide
	}
	all, err := s.view.list(ctx, s.target)
	if err != nil {
		return fmt.Errorf("listing %s: %w", text.Printable(spec), err)
	}
	var leftOut []*source.Refusal
	for _, why := range all.LeftOut {
		if label, ok := s.member(why.Path); ok {
			leftOut = append(leftOut, why.Of(label))
		}
	}
	added := 0
	for _, name := range all.Files {
		label, ok := s.member(name)
		if !ok {
			continue
		}
		target, _, err := s.view.resolve(ctx, name)
		if err == nil && target != name {
			target, err = s.view.visible(ctx, name)
		}
		if err == nil && !a.taken[piece{label: label}] {
			err = a.addText(ctx, selection{view: s.view, label: label, target: target})
		}
		why, isRefusal := errors.AsType[*source.Refusal](source.Relabel(err, label))
		switch {
		case err == nil:
			added++
		case a.size > a.limit:
			return source.Relabel(err, spec+", at "+label+",")
		case !isRefusal:
			return err
		case why.Kind != fault.NotFound:
			// A file that is not found needs no note: it was deleted, but is still in git's index.
			leftOut = append(leftOut, why)
		}
	}
	switch {
	case added == 0 && len(leftOut) == 0:
		return source.Refuse(fault.NotFound, spec, "matches no files, or only files that git ignores",
			"name an ignored file on its own, or check the path; ** matches any depth, as in src/**/*.go")
	case added == 0:
		return source.Refused(spec, "matches no file that can be sent: "+summary(leftOut), leftOut[0].Hint)
	case len(leftOut) > 0:
		a.reader.note("Left out of %s: %s.", text.Printable(spec), summary(leftOut))
	}
	return nil
}
