package consult

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// ComparisonHeading stands between a blind answer and its comparison with the position.
const ComparisonHeading = "\n\n## Compared with the position\n\n"

// conclude turns an answer, or the error in its place, into a result. Notes say what is missing from it.
func (s *Service) conclude(ctx context.Context, c consultation, a answer, err error) Result {
	c.notes = slices.Concat(c.notes, a.Notes)
	// If a fallback at another provider answered, the notes name that model.
	if llm.Provider(a.Model) != llm.Provider(c.spec.Model) {
		c.spec.Model = a.Model
	}
	if err != nil && a.first != nil && ctx.Err() == nil && !fault.Is(err, fault.UnsafeCLI) {
		c.notes.Add("%s answered, but its comparison with the position failed: %s", c.modelName(),
			s.Fault(err).Message)
		a.Text, a.Model, a.Finish = "", a.first.Model, a.first.Finish
		err = nil
	}
	result := newResult(c.id, c.started)
	switch {
	case err == nil:
		a.Text, result.Synthesis, a.Finish = c.split(ctx, a)
	case fault.Is(err, fault.Timeout, fault.Cancelled):
		a.Text, a.Finish = a.withFirst(a.Text), llm.Cut
	default:
		a.Text = ""
		// An earlier turn may have been complete, but the last one failed.
		if a.Finish == llm.Complete {
			a.Finish = ""
		}
	}
	if err == nil && a.Text == "" {
		err = fault.New(fault.EmptyResponse, c.modelName()+"'s answer had no text",
			"ask again in other words or with another model")
		result.Synthesis = nil
	}
	if c.conversation.Kind == history.Named {
		result.Thread = c.conversation.Name
	}
	var redactions int
	result.FilesRead, redactions, a.Notes = c.summary()
	result.Outcome = s.outcome(a.Reply, err)
	result.Root, result.Redactions, result.Sources = c.Policy.Root, redactions, a.Sources
	return result
}

// split separates the response from the synthesis.
func (c *consultation) split(ctx context.Context, a answer) (response string, synthesis *Synthesis, finish llm.Finish) {
	response, finish = a.Text, a.Finish
	if c.request.compares() {
		var found bool
		response, synthesis, found = c.synthesize(ctx, a.Text)
		switch {
		case found:
			finish = cmp.Or(finish, llm.Complete)
		case finish == "":
			finish = llm.Cut
			c.notes.Add("The answer has no usable closing block, so it may be cut short, " +
				"and agreement and confidence are unknown.")
		default:
			c.notes.Add("The answer has no usable closing block, so agreement and confidence are unknown.")
		}
	}
	if a.first != nil && a.first.Finish == llm.Cut {
		finish = llm.Cut
	}
	if len(a.Asides) > 0 {
		c.notes.Add("Between tool calls %s also said: %s", c.modelName(),
			text.Shorten(strings.Join(a.Asides, " "), 1000))
	}
	response = a.withFirst(response)
	if response == "" && synthesis != nil {
		response = strings.TrimSpace(synthesis.Recommendation)
	}
	return response, synthesis, finish
}

// withFirst puts a blind answer before the comparison that followed it.
func (a answer) withFirst(comparison string) string {
	switch {
	case a.first == nil:
		return comparison
	case comparison == "":
		return a.first.Text
	}
	return a.first.Text + ComparisonHeading + comparison
}

// summary returns the files that were sent, the count of redactions, and all notes.
func (c *consultation) summary() (files []string, redactions int, notes []string) {
	if c.reader == nil {
		return nil, c.redactions, c.notes
	}
	return c.reader.FilesRead(), c.redactions + c.reader.Redactions(), slices.Concat(c.notes, c.reader.Notes())
}
