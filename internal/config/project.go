package config

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// A direction is the way in which a project may move a setting: toward sending less. It takes the setting as it is
// and the value that the project asks for, and returns the value that results.
type direction[T any] func(current Setting[T], asked T) T

// free is for a setting that has no bearing on how much is sent.
func free[T any](_ Setting[T], asked T) T { return asked }

func onlyOff(current Setting[bool], asked bool) bool { return current.Value && asked }

func lower(current Setting[int], asked int) int { return min(current.Value, asked) }

// lowerLimit is like lower, for a limit where 0 means no limit.
func lowerLimit(current Setting[int], asked int) int {
	if current.Value == 0 || asked == 0 {
		return max(current.Value, asked)
	}
	return lower(current, asked)
}

func earlierIn(order []string) direction[string] {
	return func(current Setting[string], asked string) string {
		return order[min(slices.Index(order, current.Value), slices.Index(order, asked))]
	}
}

func subset(current Setting[[]string], asked []string) []string {
	added := func(name string) bool { return !slices.Contains(current.Value, name) }
	return slices.DeleteFunc(slices.Clone(asked), added)
}

// noShorterThanUsers lets a project set any delay, unless the user chose a longer one.
func noShorterThanUsers(current Setting[time.Duration], asked time.Duration) time.Duration {
	if current.setBy == notByUser {
		return asked
	}
	return max(current.Value, asked)
}

// unlessUserSet lets a project turn a setting on, unless the user turned it off.
func unlessUserSet(current Setting[bool], asked bool) bool {
	return asked && (current.Value || current.setBy == notByUser)
}

// forProjects returns the setting with the direction in which projects may move it.
func (s Setting[T]) forProjects(d direction[T]) Setting[T] {
	s.direction = d
	return s
}

func (s *Setting[T]) projectMaySet() bool { return s.direction != nil }

// setByProject moves the setting as far as its direction allows, and reports whether that fell short of the request.
// A value from --config or the environment stays as it is, unless beatsOverride.
func (s *Setting[T]) setByProject(in input, beatsOverride bool) (refused bool, err error) {
	asked, err := s.parse(in, s.Value)
	switch {
	case err == nil && reflect.DeepEqual(asked, s.Value):
		return false, nil
	case s.direction == nil:
		return s.setBy != override, nil
	case err != nil, s.setBy == override && !beatsOverride:
		return false, err
	}
	s.Value = s.direction(*s, asked)
	return !reflect.DeepEqual(asked, s.Value), nil
}

// optOuts are the keys that a project can turn off, or lower, whatever the user says.
var optOuts = []string{"enabled", "explore", "auto_consult", "auto_evidence"}

// limitKeys are the keys that apply from a settings file in any folder above or below the project's root. All other
// keys apply only from the file in the root.
var limitKeys = append([]string{"auto_moments"}, optOuts...)

// applyProject makes an assignment from a project's file.
func (l *loader) applyProject(a assignment) {
	s, name := &l.settings, a.key.name
	if reason := s.objection(a); reason != "" {
		l.settings.Remarks.Add("%s is ignored: %s", a.where, reason)
		return
	}
	addsUp := name == "exclude_patterns" || strings.HasPrefix(name, "extra_patterns.")
	refused, err := a.key.setByProject(a.value, addsUp || slices.Contains(optOuts, name))
	switch {
	case err != nil:
		l.problems.Add("%s must be %v", a.where, err)
	case refused && !a.key.projectMaySet():
		l.settings.Remarks.Add("%s is ignored: a project cannot set it; use your own settings file or %s",
			a.where, a.key.variable)
	case refused:
		l.settings.Remarks.Add("%s is ignored where it goes beyond your own settings: a project can only send less",
			a.where)
	}
	if on, err := onOff(strings.TrimSpace(a.value.text)); err == nil && !on {
		switch name {
		case "enabled":
			s.ProjectAutoOff, s.DisabledBy = true, a.file
		case "auto_consult":
			s.ProjectAutoOff = true
		}
	}
}

// objection says why other settings rule out a project's assignment, or returns "". A project may choose a Gemini
// model, but may not change the provider. It may add extra_patterns, unless the user set sensitivity to low.
func (s *Settings) objection(a assignment) string {
	wantsFew := s.Sensitivity.Value == "low" && s.Sensitivity.setBy != notByUser
	if wantsFew && strings.HasPrefix(a.key.name, "extra_patterns.") {
		return "your sensitivity is low, and a project can only send less"
	}
	model, ok := llm.ParseModel(strings.TrimSpace(a.value.text))
	current, from := a.key.state()
	switch {
	case !ok, !strings.HasSuffix(a.key.name, "model"), !a.key.projectMaySet(), model == current, from.setBy == override:
		return ""
	case llm.Provider(model) != "", s.Providers.Value.CheckSpelling(model) != nil:
		return "a project cannot choose another provider's model"
	case llm.Provider(current.(string)) != "" || llm.Provider(s.Model.Value) != "":
		return "a project cannot choose Gemini in place of your provider"
	case !s.Allows(model):
		return "that model is not in allowed_models"
	}
	return ""
}
