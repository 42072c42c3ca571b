package autoconsult

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// promptsSent is more than one because the last is often just "yes, do that".
const promptsSent = 3

// These bound, in characters, each piece as it is sent.
const (
	promptLimit  = 20_000
	replyLimit   = 6000
	commandLimit = 300
	outputLimit  = 2000
)

// evidence says what is sent beside the prompts and the text to be judged.
type evidence struct{ replies, output, explore bool }

func evidenceOf(s config.Settings) evidence {
	return evidence{replies: s.AutoEvidence.Value != "reply", output: s.AutoEvidence.Value == "output", explore: s.Explore.Value}
}

func modelOf(s config.Settings) string { return cmp.Or(s.AutoModel.Value, s.Model.Value) }

func (e evidence) diff() bool { return e.replies && e.explore }

// request completes a moment's request.
func (r *Runner) request(m Moment, e Event, t Turn, allowed permission) consult.Request {
	request, with := m.Ask(e, t), allowed.evidence
	request.Auto, request.Source = cmp.Or(e.SessionID, "unknown"), m.Name()
	request.Model, request.Policy = allowed.model, &allowed.policy
	request.Query = cmp.Or(r.excerpt(t.prompt, promptLimit), "(The user's question is not available: judge the reply by itself.)")

	var parts []string
	turns := t.last(promptsSent)
	for i, turn := range turns {
		isEarlier := i < len(turns)-1
		if isEarlier {
			parts = append(parts, "Earlier, the user wrote:\n"+r.excerpt(turn.prompt, promptLimit))
		}
		if with.diff() {
			for _, edit := range turn.edits {
				request.Edited = text.AppendNew(request.Edited, edit.target)
			}
		}
		if with.output {
			for _, failure := range turn.failures {
				parts = append(parts, fmt.Sprintf("A command of Claude's failed: %s\nIts output ended:\n%s",
					r.excerpt(failure.target, commandLimit), r.ending(failure.output)))
				request.Evidence = text.AppendNew(request.Evidence, "the end of failed commands' output")
			}
		}
		if with.replies && isEarlier && turn.reply != "" {
			reply := "(the position below)"
			if turn.reply != request.Position {
				reply = r.excerpt(turn.reply, replyLimit)
				request.Evidence = text.AppendNew(request.Evidence, "Claude's earlier replies")
			}
			parts = append(parts, "Claude replied:\n"+reply)
		}
	}
	request.Context = strings.Join(parts, "\n\n")
	return request
}

// excerpt redacts before it cuts, because half of a secret would not be recognised.
func (r *Runner) excerpt(content string, limit int) string {
	content, _ = text.Shorten(r.Service.Redact(content), limit)
	return content
}

func (r *Runner) ending(output string) string {
	runes := []rune(r.Service.Redact(text.StripEscapes(output)))
	return string(runes[max(0, len(runes)-outputLimit):])
}
