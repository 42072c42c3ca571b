package consult

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxPanel = 5
	// comparedContext bounds, in characters, the context that is sent again with the answers.
	comparedContext = 8000
)

// consultPanel asks each model alone, and then has one of them compare the answers.
func (s *Service) consultPanel(ctx context.Context, c consultation) Result {
	models := c.panel
	c.question.inPanel = true
	members := s.askMembers(ctx, c, models)
	var answered []int
	var opinions []Opinion
	for i, member := range members {
		opinions = append(opinions, Opinion{member.Model, member.Status, member.Response, member.Synthesis, member.Error})
		if member.Error == nil {
			answered = append(answered, i)
		}
	}
	if c.request.OnOpinions != nil {
		c.request.OnOpinions(opinions)
	}
	var result Result
	switch {
	case len(answered) == 0:
		result = members[0]
		result.Notes, result.Usage = nil, llm.Usage{}
	case len(answered) == 1:
		result = uncompared(members, fmt.Sprintf("Only %s answered, so nothing was compared.", members[answered[0]].Model))
	default:
		result = s.compare(ctx, c, models[answered[0]], members)
	}
	if ctx.Err() != nil {
		result.Status, result.Finish, result.Error = "error", llm.Cut, s.Fault(context.Cause(ctx))
	}
	result.addMembers(members)
	result.Opinions, result.ExecutionTime = opinions, c.elapsed()
	return result
}

// askMembers returns results whose text is redacted, since it goes on to another model.
func (s *Service) askMembers(ctx context.Context, c consultation, models []string) []Result {
	var (
		answers  = make([]answer, len(models))
		errs     = make([]error, len(models))
		asking   sync.WaitGroup
		progress sync.Mutex
	)
	for i, model := range models {
		q := c.question
		q.spec.Model, q.onEvent = model, nil
		q.progress = func(line string) {
			progress.Lock()
			defer progress.Unlock()
			c.question.progress(about(model, line))
		}
		asking.Go(func() { answers[i], errs[i] = s.ask(ctx, q) })
	}
	asking.Wait()
	members := make([]Result, len(models))
	for i, model := range models {
		c.question.spec.Model = model
		member := s.conclude(ctx, c, answers[i], errs[i])
		member.Response = s.Redact(member.Response)
		if member.Synthesis != nil {
			member.Synthesis = member.Synthesis.Map(s.Redact)
		}
		members[i] = member
	}
	return members
}

// about names the model in front of a line that does not name it.
func about(model, line string) string {
	if strings.Contains(line, model) {
		return line
	}
	return model + ": " + line
}

// compare shows a model the answers without their authors, since a model favours its own.
func (s *Service) compare(ctx context.Context, c consultation, model string, members []Result) Result {
	ending := ""
	if c.request.compares() {
		ending = prompt("ending-panel")
	}
	background, _ := text.Shorten(c.request.Context, comparedContext)
	texts := []string{
		paragraphs(prompt("opening"), prompt("panel"), ending),
		tagged("context", background), tagged("question", c.request.Query), tagged("position", c.request.Position),
	}
	var key []string
	var evidence []Evidence
	for _, member := range members {
		if member.Error != nil {
			continue
		}
		letter := string(rune('A' + len(key)))
		key = append(key, letter+" is "+member.Model)
		texts = append(texts, tagged("answer", "Answer "+letter+":\n"+member.forComparison()))
		if member.Synthesis != nil {
			evidence = append(evidence, member.Synthesis.Evidence...)
		}
	}
	spec := c.question.spec
	c.question.spec = llm.Spec{ // without the tools, the search and the cache
		Model: model, System: spec.System, Effort: spec.Effort, Temperature: spec.Temperature,
		MaxOutputTokens: spec.MaxOutputTokens, Force: spec.Force, Delay: spec.Delay, Consultation: spec.Consultation,
	}
	c.question.message = llm.Message{Texts: []string{strings.Join(texts, "")}, EndsInBlock: ending != ""}
	c.question.followUp, c.question.comparesAnswers, c.notes = nil, true, nil
	c.question.progress("Comparing " + text.Plural(len(key), "answer"))
	comparison, err := s.ask(ctx, c.question)
	result := s.conclude(ctx, c, comparison, err)
	if result.Error != nil {
		failed := uncompared(members, "The answers could not be compared: "+result.Error.Message)
		failed.Usage = result.Usage
		return failed
	}
	if result.Synthesis != nil {
		result.Synthesis.Evidence = text.AppendNew([]Evidence{}, evidence...)
	}
	result.Notes = append(result.Notes, "In the comparison, "+strings.Join(key, ", ")+".")
	return result
}

// forComparison adds to a response what only its closing block said.
func (r Result) forComparison() string {
	response := r.Response
	if s := r.Synthesis; s != nil && !strings.Contains(response, s.Recommendation) {
		response += "\n\nRecommendation: " + s.Recommendation
	}
	if r.Finish == llm.Cut {
		response += "\n\n(This answer was cut short.)"
	}
	return response
}

// uncompared lets the answers stand as they are, and claims no agreement.
func uncompared(members []Result, why string) Result {
	answered := slices.DeleteFunc(slices.Clone(members), func(member Result) bool { return member.Error != nil })
	result := answered[0]
	result.Notes, result.Usage = []string{why}, llm.Usage{}
	if result.Synthesis != nil {
		result.Synthesis = Synthesis{Agreement: unknown, Confidence: unknown}.Map(text.Plain)
	}
	if len(answered) > 1 {
		var sections []string
		for _, member := range answered {
			sections = append(sections, "## "+member.Model+"\n\n"+member.Response)
		}
		result.Response = strings.Join(sections, "\n\n")
	}
	return result
}

// addMembers adds what each member spent, found and noted.
func (r *Result) addMembers(members []Result) {
	var notes, models []string
	for _, member := range members {
		r.Usage.Add(member.Usage)
		r.Sources = text.AppendNew(r.Sources, member.Sources...)
		for _, note := range member.Notes {
			if slices.ContainsFunc(members, func(other Result) bool { return !slices.Contains(other.Notes, note) }) {
				note = about(member.Model, note)
			}
			notes = append(notes, note)
		}
		switch {
		case member.Error != nil:
			notes = append(notes, fmt.Sprintf("%s gave no answer: %s", member.Model, member.Error.Message))
			continue
		case slices.Contains(models, member.Model):
			notes = append(notes, member.Model+" answered under two names, so those answers are not independent.")
		}
		models = append(models, member.Model)
		if member.Finish == llm.Cut {
			r.Finish = llm.Cut
		}
	}
	r.Notes = text.AppendNew([]string{}, slices.Concat(notes, r.Notes)...)
}
