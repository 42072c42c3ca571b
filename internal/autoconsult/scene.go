package autoconsult

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

const (
	firstTail = 128 << 10
	// Claude Code writes its transcript ten times a second, so a hook can be ahead of it.
	maxLag, lagPoll = 500 * time.Millisecond, 20 * time.Millisecond
)

// A scene is an event, with what is known of the conversation that led to it.
type scene struct {
	Event
	turns conversation
	// recorded are the turns as the hook events showed them. Only they have the edits that snapshots found.
	recorded conversation
	// changedCode says that the turn changed code. Without snapshots, only the agent's edit tools show that.
	changedCode, hasSnapshots bool
	detector                  *uncertainty.Detector
}

// matching returns those of the moments that the scene is.
func (s scene) matching(moments []moment) []moment {
	return slices.DeleteFunc(slices.Clone(moments), func(m moment) bool { return s.Active || !m.matches(s) })
}

// position returns the agent's text that is to be judged.
func (s scene) position() string {
	switch {
	case s.Name == ToolEvent:
		return s.ToolInput.Plan
	case s.Name == PromptEvent && len(s.turns) > 1:
		return s.turns[len(s.turns)-2].Reply
	}
	return s.Message
}

// sceneOf takes the turns from the transcript, which also shows rewinds and what came before a restart. It takes
// the recorded turns instead if the transcript cannot be read, or lacks the latest prompt.
func (r *Runner) sceneOf(e Event) scene {
	recorded, _ := r.update(e, false, func(*session) {}) // without them, the transcript is all that is known
	return r.withTurns(scene{Event: e, recorded: recorded.Turns}, r.readTranscript(e))
}

func (r *Runner) withTurns(s scene, written conversation) scene {
	t := written.current()
	s.turns, s.detector = s.recorded, r.Detector
	if len(s.recorded) == 0 || t.Prompt == s.recorded.current().Prompt || t.promptID != "" && t.promptID == s.PromptID {
		s.turns = written
	}
	if !s.hasSnapshots {
		s.changedCode = s.turns.current().editedCode()
	}
	return s
}

// sceneOfStop waits for the transcript's last rows only if nothing was recorded, and they could matter.
func (r *Runner) sceneOfStop(ctx context.Context, s scene) scene {
	if s.Active || len(r.moments) == 0 {
		return s
	}
	s = r.withTurns(s, r.readTranscript(s.Event))
	if len(s.recorded) == 0 && (s.turns.complaints() > 0 || len(s.matching(r.moments)) > 0) {
		return r.withLastRows(ctx, s)
	}
	return s
}

func (r *Runner) withLastRows(ctx context.Context, s scene) scene {
	written, _ := r.awaitTranscript(ctx, s.Event, func(t turn) bool {
		return strings.TrimSpace(t.Reply) == strings.TrimSpace(s.Message)
	})
	return r.withTurns(s, written)
}

// sceneOfComplaint waits for the prompt's own row, because only that shows whether the user has rewound.
func (r *Runner) sceneOfComplaint(ctx context.Context, e Event) scene {
	written, ok := r.awaitTranscript(ctx, e, func(t turn) bool {
		return t.ID == e.PromptID && t.Complaint || t.Prompt == e.Prompt && t.Reply == ""
	})
	s, t := r.sceneOf(e), written.current()
	switch {
	case ok:
	case e.PromptID != "" && t.promptID == e.PromptID: // Claude has yet to take it up, or the user did not write it
		s.turns = nil
	case len(written) > 0:
		next := turn{ID: cmp.Or(e.PromptID, "after "+t.ID), Prompt: e.Prompt, Complaint: true}
		s.turns = slices.Concat(written, conversation{next})
	}
	return s
}

// readTranscript returns the last turns of an event's transcript. It reads ever more of the file's end until it has
// enough. If the file cannot be read to its end it returns none, because an older prompt would pass for the question.
func (r *Runner) readTranscript(e Event) conversation {
	info, err := os.Stat(e.TranscriptPath)
	if !r.Agent.hasTranscript || err != nil || !info.Mode().IsRegular() { // opening a pipe could outlast the hook
		return nil
	}
	file, err := os.Open(e.TranscriptPath)
	if err != nil {
		return nil
	}
	defer file.Close()
	for tail := int64(firstTail); ; tail *= 4 {
		// The start may be inside a row, whose rest is then passed over like any line that is not JSON.
		p := newParser(r.Detector, max(0, info.Size()-tail))
		if p.read(io.NewSectionReader(file, p.offset, tail)) != nil {
			return nil
		}
		// The oldest turn is not used, because the parser took it for the conversation's first.
		if turns := p.turns(); !p.partial || len(turns) > max(turnsJudged, len(turns.recent())) {
			return turns
		}
	}
}

// awaitTranscript returns the turns once the last one is written, or as they stand after maxLag.
func (r *Runner) awaitTranscript(ctx context.Context, e Event, written func(turn) bool) (_ conversation, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, maxLag)
	defer cancel()
	for {
		turns := r.readTranscript(e)
		ok = written(turns.current())
		if ok || !r.Agent.hasTranscript || e.TranscriptPath == "" || llm.Sleep(ctx, lagPoll) != nil {
			return turns, ok
		}
	}
}
