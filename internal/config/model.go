package config

import (
	"os"

	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// CurrentModel is the model setting or, where none of our sources gives one, the
// model that the Gemini CLI is now set to use.
func (s Settings) CurrentModel() string {
	if s.Model.given {
		return s.Model.Value
	}
	if preferred, err := modelName(gemini.PreferredModel(os.Getenv)); err == nil && isGemini(preferred) && s.allows(preferred) {
		return preferred
	}
	return s.Model.Value
}
