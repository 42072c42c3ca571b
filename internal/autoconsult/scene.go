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
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

const (
	// firstTail is how many bytes at the end of a transcript are read first.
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
	// off says that part of the turn ran where checks are off, so every moment is skipped.
	off      bool
	detector *uncertainty.Detector
}

// matching returns the moments that match the scene. None matches if the scene is Active, which means that a Stop hook
// has already continued the turn, or that the turn has had its consultation.
func (s scene) matching(moments []moment) []moment {
	return text.Filter(moments, func(m moment) bool { return !s.Active && m.matches(s) })
}

// position returns the agent's text that is to be judged. At a prompt, that is the reply to the prompt before.
func (s scene) position() string {
	if s.Name == PromptEvent && len(s.turns) > 1 {
		return s.turns[len(s.turns)-2].Reply
	}
	return cmp.Or(s.Message, s.ToolInput.Plan)
}

// sceneOf returns the scene of an event that comes before the end of its turn.
func (r *Runner) sceneOf(e Event) scene {
	// If the session cannot be read, the transcript is all that is known.
	recorded, _ := r.update(e, false, func(*session) {})
	return r.withTranscript(scene{Event: e, recorded: recorded.Turns, off: recorded.Off})
}

// sceneOfComplaint waits for the prompt's row in the transcript, because only that shows whether the user has rewound.
func (r *Runner) sceneOfComplaint(ctx context.Context, e Event) scene {
	written, ok := r.awaitTranscript(ctx, e, func(t turn) bool {
		return t.ID == e.PromptID && t.Complaint || t.Prompt == e.Prompt && t.Reply == ""
	})
	s, t := r.sceneOf(e), written.current()
	switch {
	case ok:
	case e.PromptID != "" && t.promptID == e.PromptID:
		// The prompt is queued, or the user did not write it.
		s.turns = nil
	case len(written) > 0:
		next := turn{ID: cmp.Or(e.PromptID, "after "+t.ID), Prompt: e.Prompt, Complaint: true}
		s.turns = slices.Concat(written, conversation{next})
	}
	return s
}

// withTranscript fills in the scene's turns. The transcript is preferred, because it also shows rewinds and what came
// before a restart. The recorded turns are used if the transcript cannot be read, or lacks the latest prompt.
func (r *Runner) withTranscript(s scene) scene {
	written := r.readTranscript(s.Event)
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

// withLastRows is withTranscript after the reply that ended the turn has been written, or after maxLag.
func (r *Runner) withLastRows(ctx context.Context, s scene) scene {
	r.awaitTranscript(ctx, s.Event, func(t turn) bool {
		return strings.TrimSpace(t.Reply) == strings.TrimSpace(s.Message)
	})
	return r.withTranscript(s)
}

// awaitTranscript returns the transcript's turns once the last one is complete, or as they are after maxLag.
func (r *Runner) awaitTranscript(ctx context.Context, e Event, isComplete func(turn) bool) (_ conversation, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, maxLag)
	defer cancel()
	for {
		turns := r.readTranscript(e)
		ok = isComplete(turns.current())
		if ok || !r.Agent.hasTranscript || e.TranscriptPath == "" || llm.Sleep(ctx, lagPoll) != nil {
			return turns, ok
		}
	}
}

// readTranscript returns the last turns of an event's transcript. It reads more and more of the file's end until it
// has enough. After a read error it returns no turns, because an older prompt would be taken for the question.
func (r *Runner) readTranscript(e Event) conversation {
	info, err := os.Stat(e.TranscriptPath)
	// Only a regular file is opened, because opening a pipe could outlast the hook.
	if !r.Agent.hasTranscript || err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(e.TranscriptPath)
	if err != nil {
		return nil
	}
	defer file.Close()
	for tail := int64(firstTail); ; tail *= 4 {
		// The start may be inside a row, whose rest is then passed over like any line that is not JSON.
		start := max(0, info.Size()-tail)
		p := parser{detector: r.Detector, partial: start > 0, onEvent: func(Event) {}}
		if p.read(io.NewSectionReader(file, start, tail)) != nil {
			return nil
		}
		// The oldest turn is not used, because the parser took it for the conversation's first.
		if turns := p.turns(); !p.partial || len(turns) > max(turnsJudged, len(turns.recent())) {
			return turns
		}
	}
}
