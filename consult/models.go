package consult

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// quotaPause is how long a model is left alone once its daily quota is spent.
const quotaPause = 15 * time.Minute

// isName reports whether text is short and safe in an address or a file name.
func isName(text, punctuation string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return text != "" && len(text) <= 200 && strings.Contains(alphanumeric, text[:1]) &&
		strings.Trim(text, alphanumeric+punctuation) == "" && !strings.Contains(text, "..")
}

// IsModelName is strict because the name goes on a command line and into a URL.
func IsModelName(name string) bool { return isName(name, "-._/@") }

func (s *Service) checkModel(model string) error {
	if !IsModelName(model) {
		short, _ := text.Shorten(model, 100)
		return fault.Invalid("use flash, pro, or a model that `gemini-consult status` lists", "%q is not a model's name", short)
	}
	if allowed := s.options.AllowedModels; len(allowed) > 0 && !slices.Contains(allowed, model) && !slices.Contains(allowed, "models/"+model) {
		return &fault.Error{Kind: fault.ModelNotAllowed, Message: model + " is not in allowed_models",
			Hint: "add it to allowed_models, which now holds " + strings.Join(allowed, ", ")}
	}
	return nil
}

// withFallback calls ask with the call's model and, if that one's quota is
// spent, with the fallback.
func (s *Service) withFallback(ctx context.Context, c *call, ask func(model string) error) error {
	err := s.unlessPaused(ctx, c.model, ask)
	fallback := s.options.FallbackModel
	if err == nil || fault.From(err).Kind != fault.QuotaExhausted || fallback == "" || fallback == c.model {
		return err
	}
	if refusal := s.checkModel(fallback); refusal != nil {
		c.note("The fallback model was not used: %v.", refusal)
		return err
	}
	c.note("The quota of %s is spent, so the fallback model %s was asked.", c.model, fallback)
	c.Model = fallback
	return s.unlessPaused(ctx, fallback, ask)
}

// unlessPaused keeps every process away from a model whose quota is spent. If
// the store fails, that costs one refused request, and recording the result reports it.
func (s *Service) unlessPaused(ctx context.Context, model string, ask func(model string) error) error {
	if err := s.paused(ctx, model); err != nil {
		return err
	}
	err := ask(model)
	failure := fault.From(err)
	if _, fromAPI := errors.AsType[*gemini.Error](err); !fromAPI || failure.Kind != fault.QuotaExhausted {
		return err
	}
	_ = s.options.Store.Pause(ctx, model+" "+s.options.Account, time.Now().Add(quotaPause))
	failure.Message = model + ": " + failure.Message
	failure.RetryAfter = max(failure.RetryAfter, quotaPause.Seconds())
	return failure
}

// pauses says until when each model is paused for this account.
func (s *Service) pauses(ctx context.Context) (map[string]time.Time, error) {
	all, err := s.options.Store.Pauses(ctx, time.Now())
	own := map[string]time.Time{}
	for key, until := range all {
		if model, ok := strings.CutSuffix(key, " "+s.options.Account); ok {
			own[model] = until
		}
	}
	return own, err
}

func (s *Service) paused(ctx context.Context, model string) error {
	pauses, _ := s.pauses(ctx)
	until, paused := pauses[model]
	if !paused {
		return nil
	}
	return &fault.Error{Kind: fault.QuotaExhausted, RetryAfter: wholeSeconds(time.Until(until)),
		Message: fmt.Sprintf("the quota of %s is spent, so it is paused until %s", model, until.Local().Format(time.TimeOnly)),
		Hint:    "use another model or key, set fallback_model, or wait"}
}
