package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// applyProject makes a project's assignment, and undoes it if the project may not make it.
func (l *loader) applyProject(a assignment) {
	s, before := &l.settings, l.settings
	old, from := a.key.state()
	err := a.key.set(a.value, notByUser)
	asked, _ := a.key.state()
	_, addsUp := asked.(Patterns)
	switch {
	case err != nil && a.key.project:
		l.fail(fmt.Errorf("%s must be %w", a.where, err))
	case a.key.name == "enabled" && !s.Enabled.Value:
		s.ProjectDisabled = true
	case a.key.name == "auto_consult" && !s.AutoConsult.Value:
		s.ProjectAutoOff = true
	case a.key.name == "explore" && !s.Explore.Value: // an opt-out too, which nothing overrides
	case addsUp, err == nil && reflect.DeepEqual(old, asked):
	case from.setBy == override:
		*s = before
	case a.key.name == "auto_moments":
		count := len(s.AutoMoments.Value)
		s.AutoMoments.Value = slices.DeleteFunc(s.AutoMoments.Value, func(moment string) bool {
			return !slices.Contains(before.AutoMoments.Value, moment)
		})
		if len(s.AutoMoments.Value) < count {
			l.remark("%s is partly ignored: a project cannot add a moment that you left out", a.where)
		}
	default:
		if reason := refusal(a.key, old, &before, s); reason != "" {
			*s = before
			l.remark("%s is ignored: %s", a.where, reason)
		}
	}
}

// refusal says why a project may not change k from old, or is "" if it may.
// The settings before and after differ only in k.
func refusal(k key, old any, before, after *Settings) string {
	asked, from := k.state()
	byUser, isModel := from.setBy != notByUser, strings.HasSuffix(k.name, "model")
	switch {
	case !k.project:
		return "a project cannot set it; use your own settings file or " + k.variable
	case byUser && asked == true:
		return "a project cannot turn on what your own settings turn off"
	case byUser && after.RateLimitDelay.Value < before.RateLimitDelay.Value:
		return "a project cannot shorten your delay"
	case byUser && after.MaxHistoryEntries.Value > before.MaxHistoryEntries.Value:
		return "a project cannot keep more history than you do"
	case slices.Index(evidenceLevels, after.AutoEvidence.Value) > slices.Index(evidenceLevels, before.AutoEvidence.Value):
		return "a project cannot send more evidence than you do"
	case isModel && !isGemini(asked.(string)):
		return "a project cannot choose another provider's model"
	case isModel && (!isGemini(old.(string)) || !isGemini(before.Model.Value)):
		return "a project cannot choose Gemini in place of your provider"
	case isModel && !before.allows(asked.(string)):
		return "that model is not in allowed_models"
	}
	return ""
}
