package consult

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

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
	c.Panel = c.id
	members := s.askMembers(ctx, c)
	opinions := text.Each(members, func(m Result) Opinion {
		return Opinion{m.Model, m.Status, m.Response, m.Synthesis, m.Error}
	})
	answered := text.Filter(members, func(m Result) bool { return m.Error == nil })
	if c.request.OnOpinions != nil {
		c.request.OnOpinions(opinions)
	}
	var result Result
	switch len(answered) {
	case 0:
		result = members[0]
		result.Notes, result.Usage = nil, llm.Usage{}
	case 1:
		result = uncompared(answered, "Only "+answered[0].Model+" answered, so nothing was compared.")
	default:
		first := slices.IndexFunc(members, func(m Result) bool { return m.Error == nil })
		result = s.compare(ctx, c, c.panel[first], answered)
	}
	if ctx.Err() != nil {
		result.Status, result.Finish, result.Error = "error", llm.Cut, s.Fault(context.Cause(ctx))
	}
	result.addMembers(members)
	result.Opinions = opinions
	return result
}

// askMembers asks the panel's models at once. Their answers are redacted, because compare sends them to another model.
func (s *Service) askMembers(ctx context.Context, c consultation) (members []Result) {
	answers, errs := make([]answer, len(c.panel)), make([]error, len(c.panel))
	var asking sync.WaitGroup
	var progress sync.Mutex
	for i, model := range c.panel {
		q := c.checkedQuestion
		q.spec.Model, q.OnEvent = model, nil
		q.Progress = func(line string) {
			progress.Lock()
			defer progress.Unlock()
			c.report(withModel(model, line))
		}
		asking.Go(func() { answers[i], errs[i] = s.askWithFallback(ctx, q) })
	}
	// The members share one reader, so its list of the files that were sent is complete only when all have ended.
	asking.Wait()
	for i, model := range c.panel {
		c.spec.Model = model
		member := s.conclude(ctx, c, answers[i], errs[i])
		member.Response, member.Synthesis = s.Redact(member.Response), member.Synthesis.Map(s.Redact)
		members = append(members, member)
	}
	return members
}

// withModel puts the model's name in front of a line that lacks it.
func withModel(model, line string) string {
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
	texts := []string{
		paragraphs(prompt("opening"), prompt("panel"), ending),
		tagged("context", text.Shorten(c.request.Context, comparedContext)),
		tagged("question", c.request.Query), tagged("position", c.request.Position),
	}
	var key []string
	var evidence []Evidence
	for _, member := range members {
		letter := string(rune('A' + len(key)))
		key = append(key, letter+" is "+member.Model)
		response := withConclusion(member.Response, member.Synthesis)
		if member.Finish == llm.Cut {
			response += "\n\n(This answer was cut short.)"
		}
		texts = append(texts, tagged("answer", "Answer "+letter+":\n"+response))
		if member.Synthesis != nil {
			evidence = text.AppendNew(evidence, member.Synthesis.Evidence...)
		}
	}
	// The comparison gets no tools, no search and no cache.
	c.spec.Model, c.spec.Tools, c.spec.Search, c.spec.SearchFrom = model, nil, false, time.Time{}
	c.spec.CacheThread, c.spec.CacheTTL = "", 0
	c.message = llm.Message{Texts: []string{strings.Join(texts, "")}, EndsInBlock: c.request.compares()}
	c.FollowUp, c.comparesAnswers, c.notes = nil, true, nil
	c.report("Comparing " + text.Plural(len(key), "answer"))
	result := s.answer(ctx, c)
	if result.Error != nil {
		failed := uncompared(members, "The answers could not be compared: "+result.Error.Message)
		failed.Usage = result.Usage
		return failed
	}
	if result.Synthesis != nil {
		result.Synthesis.Evidence = evidence
	}
	result.Notes = append(result.Notes, "In the comparison, "+strings.Join(key, ", ")+".")
	return result
}

// uncompared lets the answers stand as they are, and claims no agreement.
func uncompared(answered []Result, why string) Result {
	result := answered[0]
	result.Notes, result.Usage = []string{why}, llm.Usage{}
	if result.Synthesis != nil {
		result.Synthesis = unknownSynthesis()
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
				note = withModel(member.Model, note)
			}
			notes = append(notes, note)
		}
		switch {
		case member.Error != nil:
			notes = append(notes, member.Model+" gave no answer: "+member.Error.Message)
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
