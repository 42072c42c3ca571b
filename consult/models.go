package consult

import (
	"cmp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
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
	case o.Disabled && !force:
		return llm.Spec{}, fault.New(fault.Disabled, "consultations are turned off", "set enabled (GEMINI_ENABLED) to true; ask and consult_gemini also take force")
	case !slices.Contains(llm.Efforts(), effort):
		return llm.Spec{}, fault.Invalid("use one of "+strings.Join(llm.Efforts(), ", "), "thinking cannot be %q", effort)
	}
	model, err := s.checkModel(cmp.Or(model, o.Model))
	return llm.Spec{
		Model: model, System: s.systemPrompt(), Effort: llm.Effort(effort), Temperature: o.Temperature, MaxOutputTokens: o.MaxOutputTokens,
	}, err
}

// checkModel returns a name in the form that engines take, if the settings allow that model.
func (s *Service) checkModel(name string) (string, error) {
	model, ok := llm.ParseModel(name)
	if !ok {
		return "", fault.Invalid("use flash, pro, or a model that `gemini-consult status` lists", "%.100q is not a model's name", name)
	}
	if allowed := s.options.AllowedModels; len(allowed) > 0 && !slices.Contains(allowed, model) {
		return "", fault.New(fault.ModelNotAllowed, model+" is not in allowed_models", "add it to allowed_models, which now holds "+strings.Join(allowed, ", "))
	}
	return model, nil
}
