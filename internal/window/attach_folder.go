package window

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// addFolder adds the visible text files that a folder or glob covers, and notes the rest.
func (a *attachment) addFolder(ctx context.Context, spec string, s selection) error {
	if s.target == "." && s.view.explorable != nil {
		return s.view.explorable
	}
	all, err := s.view.list(ctx, s.target)
	if err != nil {
		return fmt.Errorf("listing %s: %w", text.Printable(spec), err)
	}
	leftOut, err := hiddenMembers(ctx, s, all)
	if err != nil {
		return fmt.Errorf("listing %s: %w", text.Printable(spec), err)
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
		if err == nil {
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
		case why.Kind != fault.NotFound: // deleted, but still in git's index
			leftOut = append(leftOut, why)
		}
	}
	switch {
	case added == 0 && len(leftOut) == 0:
		return source.Refuse(fault.NotFound, spec, "matches no files",
			"check the path; ** matches any depth, as in src/**/*.go")
	case added == 0:
		return source.Refused(spec, "matches no file that can be sent: "+summary(leftOut), leftOut[0].Hint)
	case len(leftOut) > 0:
		a.reader.note("Left out of %s: %s.", text.Printable(spec), summary(leftOut))
	}
	return nil
}

// hiddenMembers says what the rules keep out of a selected folder or glob.
func hiddenMembers(ctx context.Context, s selection, all source.Listing) ([]*source.Refusal, error) {
	ignored, err := s.view.files.Ignored(ctx, s.target)
	if err != nil {
		return nil, err
	}
	var leftOut []*source.Refusal
	for _, name := range ignored {
		if paths.Below(name, s.target) {
			leftOut = append(leftOut, ignoredByGit(s.label))
		} else if label, ok := s.member(name); ok || s.mayReachInto(ctx, name) {
			leftOut = append(leftOut, ignoredByGit(label))
		}
	}
	for _, why := range all.LeftOut {
		if label, ok := s.member(why.Path); ok {
			leftOut = append(leftOut, why.Of(label))
		}
	}
	return leftOut, nil
}

// mayReachInto reports whether the glob could match inside a folder that is not listed.
func (s selection) mayReachInto(ctx context.Context, name string) bool {
	if _, isDir, _ := s.view.files.Resolve(ctx, name); !isDir {
		return false
	}
	for glob := s.glob; glob != "."; glob = path.Dir(glob) {
		if ok, _ := doublestar.Match(glob, strings.TrimPrefix(name, s.target+"/")); ok {
			return true
		}
	}
	return false
}
