package autoconsult

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

const (
	// turnsJudged is how many of the latest prompts are searched for complaints.
	turnsJudged = 4
	// turnsKept is how many turns are remembered, and commandsKept how many commands of each.
	turnsKept, commandsKept = 8, 30
	// snapshotTimeout bounds how long a prompt or a stop waits for git.
	snapshotTimeout = 5 * time.Second
)

// A turn is one of the user's prompts, and what the agent has done about it so far. The exported fields are stored.
type turn struct {
	ID, Prompt string
	Complaint  bool
	Reply      string // the agent's last text
	Commands   []string
	UsedGemini bool // the agent has called one of our tools

	// Edits are what snapshots found. A consultation has seen the first Judged of them.
	Edits  []change.Edit
	Judged int

	// The rest is known only from a transcript.
	promptID string    // the latest prompt id in the turn; Claude Code makes a new id when a task wakes Claude
	dir      string    // where Claude worked last
	dirs     []string  // every folder in which Claude worked
	edited   []toolUse // files that an edit tool changed
	failures []toolUse // the last commands that failed
	previous *turn
}

// A toolUse is the agent's use of a tool on a file or a command.
type toolUse struct{ id, target, output string }

// noteTool records that the agent used a tool.
func (t *turn) noteTool(tool, command string) {
	if tool == "Bash" || tool == "PowerShell" {
		t.Commands = append(last(t.Commands, commandsKept-1), command)
	}
	// Only the last part of mcp__SERVER__TOOL is compared, because the user chooses the server's name.
	t.UsedGemini = t.UsedGemini || slices.Contains(ourTools, tool[strings.LastIndex("__"+tool, "__"):])
}

var ourTools = []string{
	"consult_gemini", "review_changes", "gemini_status", "toggle_gemini_auto_consult", "clear_gemini_history",
}

func (t turn) editedCode() bool {
	return slices.ContainsFunc(t.edited, func(edit toolUse) bool { return isCode(edit.target) })
}

func last[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

// A conversation is the latest turns, oldest first. It is empty if nothing is known.
type conversation []turn

func (c conversation) current() turn {
	if len(c) == 0 {
		return turn{}
	}
	return c[len(c)-1]
}

func (c conversation) complaints() (n int) {
	for _, t := range last(c, turnsJudged) {
		if t.Complaint {
			n++
		}
	}
	return n
}

// A session is what the hook events have shown of one conversation.
type session struct {
	Turns conversation
	// Start is the snapshot that the next edits are measured from, or nil.
	Start *change.Snapshot
	// Running is the id of the prompt that the agent is working on, or "" once it has stopped.
	Running string
	// Consulted says that the user's last prompt has had its consultation at the end of a turn.
	Consulted bool
	// Timeouts counts the latest snapshots that timed out.
	Timeouts int
	// Off says that part of the current turn ran where checks are off. The session then has no turns.
	Off bool
}

// turnOff erases the session, so that nothing of the current turn can go with a later check. No check runs until the
// user's next prompt.
func (s *session) turnOff(e Event) {
	*s = session{Off: true, Running: e.PromptID, Timeouts: s.Timeouts}
}

// recordPrompt starts a turn. Whatever changed in the files since the agent stopped is the user's work, so the
// snapshot is taken again. It is kept in two cases: if the prompt was typed while the agent works, and if a
// background task reports back, whose edits are the agent's.
func (r *Runner) recordPrompt(ctx context.Context, e Event, typed string) error {
	policy, skip, err := r.permit(ctx, e.Dir)
	if skip != "" || err != nil {
		// If the state folder cannot be written, no check can be taken from the budget either.
		_, _ = r.update(e, true, func(s *session) { s.turnOff(e) })
		return err
	}
	var snapshotErr error
	_, err = r.update(e, typed != "", func(s *session) {
		midTurn := e.PromptID != "" && e.PromptID == s.Running
		if midTurn && s.Off {
			return
		}
		if !midTurn && (typed != "" || isOpinion(e.Prompt)) {
			_, snapshotErr = s.takeSnapshot(ctx, policy, nil)
		}
		s.Running = e.PromptID
		if typed != "" {
			s.Consulted, s.Off = false, false
			s.Turns = append(last(s.Turns, turnsKept-1), turn{
				ID: rand.Text(), Prompt: r.excerpt(typed, promptLimit),
				Complaint: len(s.Turns) > 0 && r.Detector.IsComplaint(typed),
			})
		}
	})
	return errors.Join(snapshotErr, err)
}

// recordTool notes the use of a tool. It erases the session if the tool ran in a folder where checks are off.
func (r *Runner) recordTool(ctx context.Context, e Event) {
	// Claude Code's hook after tools does not say whether turns are recorded. If they are not, the session is empty.
	e.Recorded = e.Recorded || r.Resident
	// A session that cannot be stored was reported at the prompt.
	_, _ = r.update(e, false, func(s *session) {
		// Keep the whole command, because any part of it may name a hidden file.
		s.Turns[len(s.Turns)-1].noteTool(e.Tool, r.Service.Redact(e.ToolInput.commandLine()))
		if paths.Exists(e.Dir) && r.isOffIn(ctx, e.Dir) {
			s.turnOff(e)
		}
	})
}

// recordStop adds the reply and the edits to the turn, and returns the scene as the events show it. The scene is
// Active if the user's prompt has had its consultation.
func (r *Runner) recordStop(ctx context.Context, e Event) (scene, error) {
	at := scene{Event: e}
	var snapshotErr error
	s, err := r.update(e, false, func(s *session) {
		t, start := &s.Turns[len(s.Turns)-1], s.Start
		s.Running, s.Start = "", nil
		// admit reports the error.
		policy, skip, err := r.permit(ctx, e.Dir)
		if skip != "" || err != nil {
			s.turnOff(e)
			return
		}
		if t.Reply = r.excerpt(e.Message, replyLimit); start == nil {
			return
		}
		var edits []change.Edit
		edits, snapshotErr = s.takeSnapshot(ctx, policy, start)
		t.Edits = append(t.Edits, edits...)
		at.hasSnapshots, at.changedCode = s.Start != nil, changesCode(ctx, policy, edits)
	})
	at.recorded, at.off, at.Active = s.Turns, s.Off, e.Active || s.Consulted
	return at, errors.Join(snapshotErr, err)
}

// takeSnapshot replaces Start, and returns the edits since an earlier snapshot if one is given. Start becomes nil
// outside a repository. The user waits for a snapshot, so a session takes no more after two timeouts in a row.
func (s *session) takeSnapshot(ctx context.Context, policy workspace.Policy, since *change.Snapshot) (
	edits []change.Edit, err error,
) {
	s.Start = nil
	if _, inGit := git.TopLevel(policy.Root); !inGit || policy.Unexplorable() != nil || s.Timeouts == 2 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	s.Start, err = change.TakeSnapshot(ctx, policy.Root, evidenceRules(policy))
	if err == nil && since != nil {
		edits, err = s.Start.EditsSince(ctx, since)
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		s.Timeouts = 0
		return edits, err
	}
	s.Timeouts++
	return nil, fault.New(fault.Timeout, "git is too slow here to show what the turn changed",
		"add large untracked folders to .gitignore")
}

// changesCode reports whether one of the edits is to code. A hidden file does not count, since Gemini would be asked
// about an empty diff.
func changesCode(ctx context.Context, policy workspace.Policy, edits []change.Edit) bool {
	var names []string
	for _, edit := range edits {
		if isCode(edit.Path) {
			names = append(names, edit.Path)
		}
	}
	if len(names) == 0 || !sendsDiff(policy.Settings) {
		return len(names) > 0
	}
	hidden, err := evidenceRules(policy).Hidden(ctx, names)
	return err == nil && len(hidden) < len(names)
}

// sessionFile is where a session is kept between processes. It is "" if the session is kept in memory.
func (r *Runner) sessionFile(e Event) string {
	if r.Resident || r.Workspace.StateDir == "" {
		return ""
	}
	return filepath.Join(r.Workspace.StateDir, "sessions", text.Digest(e.SessionID))
}

// update changes an event's session under a lock, and returns a copy. A session that has no turns is left alone,
// unless begin is true.
func (r *Runner) update(e Event, begin bool, edit func(*session)) (s session, _ error) {
	path := r.sessionFile(e)
	switch {
	case !e.Recorded:
		return s, nil
	case path == "":
		r.sessionMu.Lock()
		defer r.sessionMu.Unlock()
		if begin || len(r.session.Turns) > 0 {
			edit(&r.session)
		}
		s = r.session
		s.Turns = slices.Clone(s.Turns)
		return s, nil
	case begin:
		if err := tidyFolder(filepath.Dir(path)); err != nil {
			return s, err
		}
	case !paths.Exists(path):
		return s, nil
	}
	file, err := lockedfile.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return s, err
	}
	defer file.Close()
	// A new or damaged file starts the session afresh.
	if gob.NewDecoder(file).Decode(&s) != nil {
		s = session{}
	}
	if begin || len(s.Turns) > 0 {
		edit(&s)
	}
	if err := file.Truncate(0); err != nil {
		return s, err
	}
	return s, gob.NewEncoder(io.NewOffsetWriter(file, 0)).Encode(s)
}

// forget erases an event's session.
func (r *Runner) forget(e Event) {
	r.sessionMu.Lock()
	defer r.sessionMu.Unlock()
	r.session = session{}
	// The session may have no file.
	_ = os.Remove(r.sessionFile(e))
}

// tidyFolder makes a private folder, and erases the files in it that have not been written for a day.
func tidyFolder(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			// If this fails, the next call tries again.
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return os.MkdirAll(dir, 0o700)
}
