package llm

import (
	"regexp"
	"strings"
)

// Effort is how hard a model thinks: one of [Efforts].
type Effort string

// Efforts lists the efforts, least first.
func Efforts() []string { return []string{"minimal", "low", "medium", "high", "max"} }

// modelName is strict because the name goes on a command line and into a URL.
var modelName = regexp.MustCompile(`^[a-zA-Z0-9][-\w./@:~+]*$`)

// ParseModel checks a model's name as a user wrote it, and drops the "models/"
// that Google's own lists put in front. A provider is named in lower case.
func ParseModel(name string) (clean string, ok bool) {
	clean = strings.TrimPrefix(name, "models/")
	if provider, model, found := strings.Cut(clean, ":"); found {
		clean = strings.ToLower(provider) + ":" + model
	}
	return clean, len(clean) <= 200 && modelName.MatchString(clean) && !strings.Contains(clean, "..")
}

// Provider is the part of a model's name before the first colon; "" for Gemini's.
func Provider(model string) string {
	if provider, _, found := strings.Cut(model, ":"); found {
		return provider
	}
	return ""
}

// Name is what messages call a model: Gemini, unless it is another provider's PROVIDER:NAME.
func Name(model string) string {
	if Provider(model) != "" {
		return model
	}
	return "Gemini"
}
