package consult

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

var errBadPanel = fault.Invalid("give one model in model, or several in models",
	"models takes 2 to %d models, and does not go with model", maxPanel)

// spec returns the spec for a model and an effort, or refuses what the settings rule out. Either may be empty.
func (s *Service) spec(p workspace.Policy, model, effort string, force bool) (llm.Spec, error) {
	effort = cmp.Or(effort, "high")
	switch {
	case !force && !p.Enabled.Value:
		return llm.Spec{}, fault.New(fault.Disabled, "consultations are turned off",
			"set enabled (GEMINI_ENABLED) to true; ask and consult_gemini also take force")
	case !slices.Contains(llm.Efforts(), effort):
		return llm.Spec{}, fault.Invalid("use one of "+strings.Join(llm.Efforts(), ", "),
			"thinking cannot be %q", effort)
	}
	model, err := s.checkModel(p, cmp.Or(model, p.Model.Value))
	return llm.Spec{
		Model: model, System: strings.TrimSpace(paragraphs(prompt("system"), s.Redact(p.SystemPrompt.Value))),
		Effort: llm.Effort(effort), Temperature: p.Temperature.Value, MaxOutputTokens: p.MaxOutputTokens.Value,
		Force: force, Delay: p.RateLimitDelay.Value,
	}, err
}

// Models returns the models that a request would ask, in the form that engines take, or the reason why it would be
// refused. No name, or a single empty one, stands for the usual model. Several names are a panel.
func (s *Service) Models(p workspace.Policy, names []string, thinking string) (models []string, _ error) {
	if len(names) > maxPanel {
		return nil, errBadPanel
	}
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		if name = strings.TrimSpace(name); name == "" && len(names) > 1 {
			return nil, fault.Invalid("leave it out", "models has an empty name")
		}
		spec, err := s.spec(p, name, thinking, true)
		if err != nil {
			return nil, err
		}
		if slices.Contains(models, spec.Model) {
			return nil, fault.Invalid("name each model once", "models has %s twice", spec.Model)
		}
		models = append(models, spec.Model)
	}
	return models, nil
}

// ModelNames returns the names in a caller's arguments model and models, of which only one may be given.
func ModelNames(model string, models []string) ([]string, error) {
	switch {
	case len(models) == 0:
		return []string{model}, nil
	case len(models) == 1 || model != "":
		return nil, errBadPanel
	}
	return models, nil
}

// setSpec sets the spec of a consultation, or of the first member of its panel.
func (s *Service) setSpec(ctx context.Context, c *consultation) error {
	r, spec := c.request, &c.spec
	names, err := ModelNames(r.Model, r.Models)
	if err != nil {
		return err
	}
	if len(names) > 1 {
		if c.panel, err = s.Models(c.Policy, names, ""); err != nil {
			return err
		}
		r.Model = c.panel[0]
	}
	if *spec, err = s.spec(c.Policy, r.Model, cmp.Or(r.Thinking, c.mode.thinking), r.Force); err != nil {
		return err
	}
	spec.Search, spec.Automatic = r.WebSearch, r.Auto != ""
	if err := setSearchPeriod(spec, r.SearchFrom, r.SearchTo); err != nil {
		return err
	}
	return s.setCache(ctx, c)
}

// setSearchPeriod turns the search on if either date is given. It fills in the other date, since the API needs both.
// The last day is included.
func setSearchPeriod(spec *llm.Spec, from, to string) error {
	if from == "" && to == "" {
		return nil
	}
	from, to = cmp.Or(from, "1990-01-01"), cmp.Or(to, time.Now().UTC().Format(time.DateOnly))
	first, err := parseDate("search_from", from)
	if err != nil {
		return err
	}
	last, err := parseDate("search_to", to)
	if err == nil && first.After(last) {
		err = fault.Invalid("give the earlier date in search_from",
			"the search would start on %s, after its end on %s", from, to)
	}
	spec.Search, spec.SearchFrom, spec.SearchBefore = true, first, last.AddDate(0, 0, 1)
	return err
}

func parseDate(name, written string) (time.Time, error) {
	date, err := time.Parse(time.DateOnly, written)
	if err != nil || date.Year() < 1970 {
		return date, fault.Invalid("write it as YEAR-MONTH-DAY, such as 2026-01-31",
			"%s must be a date from 1970 on, and is %.100q", name, written)
	}
	return date, nil
}

// checkModel returns a name in the form that engines take, if the settings allow that model.
func (s *Service) checkModel(p workspace.Policy, name string) (string, error) {
	// The fallback and the automatic model are checked too, or their faults would show too late or never.
	for _, written := range []string{name, p.FallbackModel.Value, p.AutoModel.Value} {
		if err := p.Providers.Value.CheckSpelling(written); err != nil {
			return "", err
		}
	}
	model, ok := llm.ParseModel(name)
	if !ok || strings.HasSuffix(model, ":") {
		return "", fault.Invalid("use flash, pro, or a model that `gemini-consult status` lists",
			"%.100q is not a model's name", name)
	}
	if provider := llm.Provider(model); s.options.Engines[provider] == nil {
		return "", fault.New(fault.ModelNotAllowed,
			"the provider "+provider+" is not in providers, so nothing is sent to it",
			"list it in your own settings file or in GEMINI_PROVIDERS; a local model is named like ollama:qwen3:8b")
	}
	if !p.Allows(model) {
		return "", fault.New(fault.ModelNotAllowed, model+" is not in allowed_models",
			"add it to allowed_models, which now holds "+strings.Join(p.AllowedModels.Value, ", "))
	}
	return model, nil
}
