package consult

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// spec refuses what the settings rule out, before any work is done.
func (s *Service) spec(model, effort string, force bool) (llm.Spec, error) {
	o := s.options
	effort = cmp.Or(effort, "high")
	switch {
	case o.Fault != nil:
		return llm.Spec{}, o.Fault
	case o.ProjectDisabled:
		return llm.Spec{}, fault.New(fault.Disabled, "consultations are turned off by this project's gemini-config.json, which force does not override",
			`remove "enabled": false from that file`)
	case !force && s.Settings().Disabled:
		return llm.Spec{}, fault.New(fault.Disabled, "consultations are turned off", "set enabled (GEMINI_ENABLED) to true; ask and consult_gemini also take force")
	case !slices.Contains(llm.Efforts(), effort):
		return llm.Spec{}, fault.Invalid("use one of "+strings.Join(llm.Efforts(), ", "), "thinking cannot be %q", effort)
	}
	model, err := s.checkModel(cmp.Or(model, s.defaultModel()))
	return llm.Spec{
		Model: model, System: s.systemPrompt(), Effort: llm.Effort(effort), Temperature: o.Temperature, MaxOutputTokens: o.MaxOutputTokens, Force: force,
	}, err
}

// specFor is the spec of a consultation, or of the first member of its panel.
func (s *Service) specFor(ctx context.Context, r Request, usualThinking string) (llm.Spec, error) {
	if len(r.Models) > 0 {
		models, err := s.CheckPanel(r.Models)
		if err != nil {
			return llm.Spec{}, cmp.Or(s.options.Fault, err)
		}
		if r.Model != "" {
			return llm.Spec{}, fault.Invalid("put every model in models", "model and models cannot both be given")
		}
		r.Model = models[0]
	}
	spec, err := s.spec(r.Model, cmp.Or(r.Thinking, usualThinking), r.Force)
	if err != nil {
		return spec, err
	}
	if spec.SearchFrom, spec.SearchBefore, err = searchPeriod(r.SearchFrom, r.SearchTo, time.Now()); err != nil {
		return spec, err
	}
	spec.Search, spec.Automatic = r.WebSearch || !spec.SearchFrom.IsZero(), r.Auto != ""
	spec.CacheThread, spec.CacheTTL, err = s.cacheFor(ctx, r)
	return spec, err
}

// searchPeriod fills in the end that was not given, since the API needs both. The last day is included.
func searchPeriod(from, to string, now time.Time) (start, end time.Time, err error) {
	if from == "" && to == "" {
		return start, end, nil
	}
	start, startErr := parseDate("search_from", cmp.Or(from, "1990-01-01"))
	last, lastErr := parseDate("search_to", cmp.Or(to, now.UTC().Format(time.DateOnly)))
	if err = cmp.Or(startErr, lastErr); err == nil && start.After(last) {
		err = fault.Invalid("give the earlier date in search_from", "the search would start on %s, after its end on %s", start.Format(time.DateOnly), last.Format(time.DateOnly))
	}
	return start, last.AddDate(0, 0, 1), err
}

func parseDate(name, written string) (time.Time, error) {
	date, err := time.Parse(time.DateOnly, written)
	if err != nil || date.Year() < 1970 {
		return date, fault.Invalid("write it as YEAR-MONTH-DAY, such as 2026-01-31", "%s must be a date from 1970 on, and is %.100q", name, written)
	}
	return date, nil
}

// takesThinking reports false for a Gemini model whose family is unknown. A provider says so itself.
func takesThinking(spec llm.Spec) bool {
	_, known := gemini.ThinkingFor(spec.Model, spec.Effort)
	return known || llm.Provider(spec.Model) != ""
}

// checkModel returns a name in the form that engines take, if the settings allow that model.
func (s *Service) checkModel(name string) (string, error) {
	model, ok := llm.ParseModel(name)
	if !ok || strings.HasSuffix(model, ":") {
		return "", fault.Invalid("use flash, pro, or a model that `gemini-consult status` lists", "%.100q is not a model's name", name)
	}
	if provider := llm.Provider(model); provider != "" && s.options.Providers[provider] == nil {
		return "", fault.New(fault.ModelNotAllowed, "the provider "+provider+" is not in providers, so nothing is sent to it",
			"list it in providers in your own settings file, or in GEMINI_PROVIDERS; a local model is named like ollama:qwen3:8b")
	}
	if allowed := s.options.AllowedModels; len(allowed) > 0 && !slices.Contains(allowed, model) {
		return "", fault.New(fault.ModelNotAllowed, model+" is not in allowed_models", "add it to allowed_models, which now holds "+strings.Join(allowed, ", "))
	}
	return model, nil
}
