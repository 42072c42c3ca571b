package consult

import (
	"context"
	"maps"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// providers names Google, as "", and those that the user has listed.
func (s *Service) providers() []string {
	return append([]string{""}, slices.Sorted(maps.Keys(s.options.Providers))...)
}

func (s *Service) engineOf(provider string) llm.Engine {
	if engine, listed := s.options.Providers[provider]; listed {
		return engine
	}
	return s.options.Engine
}

// Info describes a provider's engine, and contacts nobody. Google is "".
func (s *Service) Info(ctx context.Context, provider string) (llm.Info, error) {
	return s.engineOf(provider).Info(ctx)
}

// engineFor returns the engine that can serve a spec whose model has been checked.
func (s *Service) engineFor(spec llm.Spec) llm.Engine {
	provider := llm.Provider(spec.Model)
	if provider == "" && (spec.Draw || !spec.SearchFrom.IsZero() || spec.CacheThread != "") {
		return s.options.Direct
	}
	return s.engineOf(provider)
}
