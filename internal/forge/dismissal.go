package forge

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A finding is dismissed only when a person with write access says so explicitly:
//
//   - by resolving its thread;
//   - by a reply in its thread whose first word is "dismiss";
//   - by a comment that starts with "dismiss" and one or more ids, or unique prefixes of them.
//
// No other words are interpreted. A dismissal is kept in the state until such a person takes
// it back, with "undismiss" in place of "dismiss", or by reopening the thread that was resolved.

// byResolving ends the reason of a dismissal that lasts only while its thread is resolved.
const byResolving = ", who resolved the thread."

var (
	// commandLine matches the word in any case or emphasis, and the ids that directly follow it.
	commandLine = regexp.MustCompile("(?i)^[\\s/*_`]*(un)?dismiss((?:(?:[\\s,:*_`]|and\\b)+[0-9a-f]{4,8}\\b)*)" +
		"[*_`]*([\\s,.:;!]|$)")
	idPrefix = regexp.MustCompile(`[0-9a-f]{4,}`)
	// notAnID matches a quoted line, and a word that is only partly hexadecimal, such as sha256.
	notAnID = regexp.MustCompile(`(?m)^\s*>.*|[0-9a-f]*[g-z][0-9a-z]*`)
)

// A command asks to dismiss findings, or to take that back.
type command struct {
	author string
	given  time.Time
	ids    []string // or their prefixes
	words  []string // every possible id in the comment
	thread string   // the id of the thread's finding, which the command applies to if it has no ids
	undo   bool
	reason string
	writer bool // its author has write access
}

// parseCommands reads a comment's first line, and further lines for as long as they are commands too.
// Quoted lines are not the author's own words, and are passed over.
func parseCommands(c comment, thread string) (commands []command) {
	for line := range strings.Lines(strings.ToLower(c.Body)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '>' {
			continue
		}
		match := commandLine.FindStringSubmatch(line)
		if match == nil {
			break
		}
		commands = append(commands, command{
			author: c.User.Login, given: c.Created, ids: idPrefix.FindAllString(match[2], -1), thread: thread,
			undo: match[1] != "", reason: "By " + c.User.Login + ".",
			words: idPrefix.FindAllString(notAnID.ReplaceAllString(strings.ToLower(c.Body), ""), -1),
		})
	}
	return commands
}

// readCommands collects the commands, in the order in which they apply. Written commands are ordered by their time.
// Each resolved thread counts as a command that comes last, because no forge says when a thread was resolved.
func (p *pullRequest) readCommands(ctx context.Context, m *Memory) (err error) {
	for _, c := range p.conversation {
		m.commands = append(m.commands, parseCommands(c, "")...)
	}
	for id, t := range p.threads {
		for _, reply := range t.replies {
			m.commands = append(m.commands, parseCommands(reply, id)...)
		}
	}
	slices.SortStableFunc(m.commands, func(a, b command) int { return a.given.Compare(b.given) })

	if len(p.threads) > 0 {
		if err = p.readResolvers(ctx, p); err != nil {
			m.notes.Add("%s did not say which threads are resolved: %v", p.name, err)
		}
	}
	for id, t := range p.threads {
		login := p.resolvers[t.ID]
		reason := "By " + login + byResolving
		// If the thread is open, or someone else has resolved it, it was reopened. That ends the earlier dismissal.
		r := m.State.Find(id)
		if r != nil && err == nil && strings.HasSuffix(r.Reason, byResolving) && r.Reason != reason {
			m.State.Undismiss(id)
		}
		if login != "" {
			m.commands = append(m.commands, command{author: login, thread: id, reason: reason})
		}
	}
	for i, c := range m.commands {
		if m.commands[i].writer, err = p.canWrite(ctx, c.author); err != nil {
			return err
		}
	}
	return nil
}

// targets returns the ids of the findings that a command applies to:
//
//   - If ids directly follow the command, it applies to those findings.
//   - Otherwise it applies to the thread's finding, but is unclear if the comment mentions another id.
//
// A prefix that fits several findings is unclear too. A mistyped id counts as another id: that is any hexadecimal
// word with both digits and letters, and any number that has seven digits or directly follows the command.
func (c command) targets(records []finding.Record) (ids []string, unclear bool) {
	// Reopening a finding is safe, so only the ids that directly follow the command are considered.
	if c.undo {
		c.words = c.ids
	}
	otherID := false
	for _, word := range c.words {
		matches := text.Filter(records, func(r finding.Record) bool { return strings.HasPrefix(r.ID, word) })
		follows := slices.Contains(c.ids, word)
		if len(matches) == 1 && follows {
			ids = append(ids, matches[0].ID)
		}
		mistyped := strings.ContainsAny(word, "0123456789") &&
			(follows || len(word) >= 7 || strings.ContainsAny(word, "abcdef"))
		otherID = otherID || (len(matches) > 0 || mistyped) && !strings.HasPrefix(c.thread, word)
		unclear = unclear || len(matches) > 1
	}
	switch {
	case len(ids) > 0, c.thread == "":
		return ids, unclear
	case otherID, unclear:
		return nil, true
	}
	return []string{c.thread}, false
}

// applyCommands applies to each finding the last command that a writer gave for it. It returns notes on the
// commands that it refused.
func (m Memory) applyCommands(state *finding.State) (notes []string) {
	last := map[string]command{}
	for _, c := range m.commands {
		ids, unclear := c.targets(state.Records)
		if r := state.Find(c.thread); unclear && (c.undo || r == nil || r.Status == finding.Open) {
			notes = append(notes, "It is not clear which finding "+c.author+" means. "+
				"Write dismiss or undismiss, and then the whole id.")
		}
		for _, id := range ids {
			if c.writer {
				last[id] = c
			} else if r := state.Find(id); r != nil && r.Status == finding.Open {
				notes = append(notes, c.author+" is not known to have write access, and so cannot dismiss.")
			}
		}
	}
	for i, r := range state.Records {
		switch c, given := last[r.ID]; {
		case !given:
		case c.undo:
			state.Undismiss(r.ID)
		case r.Status == finding.Open:
			state.Dismiss(r.ID, c.reason)
		case r.Status != finding.Dismissed && r.Status != finding.Duplicate:
			// The finding no longer counted when the command was read. If it comes back, the command must not hide it.
			state.Records[i].Resolved = true
		}
	}
	return notes
}

// Complete adds to a report the notes about the pull request's comments, and applies the commands once more.
//
// That second pass matters for a finding that has no thread, and that the summary has lost. When the review finds it
// again under the same id, the comment "dismiss ID" applies to it again.
func (m Memory) Complete(result *report.Report) {
	result.Notes = text.AppendNew(result.Notes, slices.Concat(m.notes, m.applyCommands(&result.State))...)
	result.Findings = slices.DeleteFunc(result.Findings, func(f finding.Finding) bool {
		r := result.State.Find(f.ID)
		if r == nil || r.Status != finding.Dismissed {
			return false
		}
		f.Reason, f.Rank = r.Reason, 0
		result.Dismissed = append(result.Dismissed, f)
		return true
	})
}
