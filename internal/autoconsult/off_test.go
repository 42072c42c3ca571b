package autoconsult

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func rowIn(dir, row string) string { return `{"cwd":` + testbed.JSON(dir) + "," + row[1:] }

func (s *chat) skipped(moment, reason string) int {
	stats, err := s.Service.Store().Stats(s.t.Context())
	testbed.Must(s.t, err)
	if stats.Moments[moment] == nil {
		return 0
	}
	return stats.Moments[moment].Skipped[reason]
}

func TestNothingIsSentOfATurnThatRanPartlyWhereChecksAreOff(t *testing.T) {
	for _, settings := range []string{`{"enabled": false}`, `{"auto_consult": false}`} {
		for name, tt := range map[string]struct {
			agent    Agent
			resident bool
			// inFolder is the event that comes from the folder. With "", only the transcript shows the folder.
			inFolder string
		}{
			"the prompt":                {Claude, true, PromptEvent},
			"a tool":                    {Claude, true, BatchEvent},
			"the end":                   {Claude, true, StopEvent},
			"the transcript":            {Claude, true, ""},
			"the transcript, by itself": {Claude, false, ""},
			"Codex's prompt":            {Codex, false, PromptEvent},
			"Codex's tool":              {Codex, false, ToolDoneEvent},
			"Codex's end":               {Codex, false, StopEvent},
		} {
			t.Run(name+settings, func(t *testing.T) {
				engine := judging("agree")
				s := newChat(t, engine, noCooldown)
				s.Agent, s.Resident, s.Workspace.StateDir = tt.agent, tt.resident, t.TempDir()
				s.project.Write("off/gemini-config.json", settings).Commit("first")
				root, off := s.project.Dir, filepath.Join(s.project.Dir, "off")
				if tt.inFolder == "" {
					s.write(rowIn(root, typed("PRIVATE prompt")), rowIn(off, used("Bash", `{"command":"ls"}`)),
						rowIn(root, said(unsure+" PRIVATE")))
				}
				for _, name := range []string{PromptEvent, ToolDoneEvent, BatchEvent, StopEvent} {
					e := s.event(name)
					e.Dir, e.TranscriptPath, e.Recorded = root, s.transcript, name != BatchEvent
					e.Prompt, e.Message = "PRIVATE prompt", unsure+" PRIVATE"
					e.Tool, e.ToolInput.Command = "Bash", "echo PRIVATE"
					if name == tt.inFolder {
						e.Dir = off
					}
					s.Handle(t.Context(), e)
					s.project.Write("a.go", "// PRIVATE "+strings.Replace(name, StopEvent, BatchEvent, 1)+"\n")
				}
				if s.running.Wait(); engine.Sent() != nil {
					t.Fatalf("sent %q", engine.Last().Text)
				}
				s.turn("Add an average", "Done.", "b.go", faulty)
				if s.running.Wait(); len(engine.Sent()) != 1 || strings.Contains(engine.Last().Text, "PRIVATE") {
					t.Errorf("the next turn sent %v", engine.Sent())
				}
			})
		}
	}
}

func TestAPromptTypedDuringATurnDoesNotTurnItsChecksOn(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	s.project.Write("off/gemini-config.json", `{"enabled": false}`)
	prompt, stop := s.event(PromptEvent), s.event(StopEvent)
	prompt.Prompt, prompt.Dir, stop.Message = "Look around", filepath.Join(s.project.Dir, "off"), unsure
	s.Handle(t.Context(), prompt)
	s.handle(prompt)
	s.handle(stop)
	if s.woken(); engine.Sent() != nil {
		t.Errorf("sent %q", engine.Last().Text)
	}
}

// With only a Stop hook, no prompt ends the turn that was off, so the transcript alone must decide.
func TestAStopHookByItselfSkipsOnlyTheTurnThatBeganWhereChecksAreOff(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine, noCooldown)
	s.Resident, s.Workspace.StateDir = false, t.TempDir()
	s.project.Write("off/gemini-config.json", `{"auto_consult": false}`)
	stop := s.event(StopEvent)
	stop.Message = unsure
	for want, dir := range []string{"off", "."} {
		s.write(rowIn(filepath.Join(s.project.Dir, dir), typed("Is it safe?")), rowIn(s.project.Dir, said(unsure)))
		if s.handle(stop); len(engine.Sent()) != want || s.skipped("doubt", "off") != 1 {
			t.Errorf("from %s: sent %v", dir, engine.Sent())
		}
	}
}

// The folder's settings file is gone with it, so its parent's settings do not tell whether it had opted out.
func TestATurnFromADeletedFolderIsNotSent(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	s.project.Write("gone/gemini-config.json", `{"enabled": false}`)
	gone := filepath.Join(s.project.Dir, "gone")
	testbed.Must(t, os.RemoveAll(gone))
	s.write(rowIn(gone, typed("PRIVATE prompt")), said("Done."), typed("Is it safe?"), said(unsure))
	s.handle(Event{Name: StopEvent, Message: unsure})
	if len(engine.Sent()) != 1 || strings.Contains(engine.Last().Text, "PRIVATE") {
		t.Errorf("sent %v", engine.Sent())
	}
}

func TestASkippedWorkCheckIsCountedWithItsReason(t *testing.T) {
	for _, reason := range []string{"headless", "off"} {
		engine := judging("agree")
		s := newChat(t, engine)
		if s.Headless = reason == "headless"; !s.Headless {
			s.project.Write("gemini-config.json", `{"auto_consult": false}`)
		}
		s.write(typed("Add an average"), used("Write", `{"file_path":"a.go"}`), said("Done."))
		s.turn("Add an average", "Done.", "a.go", faulty)
		if s.running.Wait(); s.skipped("work", reason) != 1 || engine.Sent() != nil {
			t.Errorf("%s was counted %d times, and %v was sent", reason, s.skipped("work", reason), engine.Sent())
		}
	}
}

func TestTheNoticeSaysHowToTurnChecksOff(t *testing.T) {
	if told := newChat(t, judging("agree")).reply(unsure).ToUser; !strings.Contains(told, "gemini-consult toggle off") {
		t.Errorf("the user was told %q", told)
	}
}

func TestATurnThatDeletesATemporaryFolderIsChecked(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	gone := filepath.Join(s.project.Dir, "build")
	s.write(typed("Add an average"), rowIn(gone, used("Bash", `{"command":"make"}`)),
		rowIn(s.project.Dir, said("Done.")))
	s.turn("Add an average", "Done.", "a.go", faulty)
	if s.running.Wait(); len(engine.Sent()) != 1 {
		t.Errorf("sent %v", engine.Sent())
	}
}
