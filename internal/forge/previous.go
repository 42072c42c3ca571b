package forge

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const findingMarker = report.Marker + ":finding "

// Memory is what a pull request holds of its earlier reviews.
type Memory struct {
	// State is where the next review starts, with the dismissals and replies that have come since.
	State finding.State

	notes    text.Notes
	commands []command
}

func (p *pullRequest) Previous(ctx context.Context) (Memory, error) {
	var m Memory
	if err := p.readMemory(ctx, &m); err != nil {
		return m, p.explain("reading the pull request's comments", err)
	}
	p.earlier = m.State
	return m, nil
}

func (p *pullRequest) readMemory(ctx context.Context, m *Memory) (err error) {
	if p.token != "" {
		account := user{p.login}
		if err := p.get(ctx, "user", &account); err != nil && !Denied(err) {
			return err
		}
		p.login = account.Login
	}
	if err := p.readPosts(ctx); err != nil {
		return err
	}
	if len(p.summaries) > 0 {
		m.State, err = unpackState(p.summaries[0].Body)
	}
	// The summary's state lacks findings if the summary was deleted, if the state was too large, or if two runs wrote
	// at once. A missing finding is restored from the copy in its thread, so that it stays open or dismissed.
	for id, t := range p.threads {
		// A damaged copy is ignored, and so is the thread of a review with another scope.
		copied, _ := unpackState(t.Body)
		record := copied.Find(id)
		if record != nil && live(*record) && p.ours(t.comment, p.marker("finding "+id)) && m.State.Find(id) == nil {
			m.State.Records = append(m.State.Records, *record)
		}
	}
	if err != nil || len(p.summaries) == 0 && len(m.State.Records) > 0 {
		m.notes.Add("The last summary was deleted or damaged, so this review started afresh, " +
			"apart from the findings that have a thread.")
	}
	if err := p.readCommands(ctx, m); err != nil {
		return err
	}
	m.applyCommands(&m.State)
	return p.readReplies(ctx, m.State.Records)
}

// readPosts reads the conversation and the threads, and picks out our summaries, our threads and their duplicates.
func (p *pullRequest) readPosts(ctx context.Context) (err error) {
	if p.conversation, err = list[comment](ctx, p, p.repo("/issues/%d/comments", p.number)); err != nil {
		return err
	}
	p.summaries, p.threads, p.duplicates = nil, map[string]thread{}, nil
	for _, c := range p.conversation {
		if !p.ours(c, p.marker("summary")) {
			continue
		}
		if p.summaries = append(p.summaries, c); len(p.summaries) > 1 {
			p.duplicates = append(p.duplicates, p.repo("/issues/comments/%d", c.ID))
		}
	}
	threads, err := p.readThreads(ctx, p)
	for _, t := range threads {
		if !p.ours(t.comment, findingMarker) {
			continue
		}
		id, _, _ := strings.Cut(t.Body[len(findingMarker):], " ")
		if first, repeated := p.threads[id]; !repeated {
			p.threads[id] = t
		} else if len(t.replies) == 0 {
			p.duplicates = append(p.duplicates, p.repo("%s/%d", p.threadComments, t.ID))
		} else {
			// People have answered the duplicate, so it stays, and their replies count.
			first.replies = append(first.replies, t.replies...)
			p.threads[id] = first
		}
	}
	return err
}

// ours reports whether we made a post that starts with marker. The author is checked because anyone can copy a marker.
func (p *pullRequest) ours(c comment, marker string) bool {
	return p.login != "" && strings.EqualFold(c.User.Login, p.login) && strings.HasPrefix(c.Body, marker)
}

// marker returns the first line of a post of ours. The line names the scope, so that a review of some paths has its own
// summary, and does not overwrite the summary of the whole change.
func (p *pullRequest) marker(kind string) string {
	return report.Marker + ":" + kind + p.scope + " -->"
}

// readReplies gives each record what people have said of it, as evidence for the
// second call. A comment in the conversation counts if it holds the finding's id.
func (p *pullRequest) readReplies(ctx context.Context, records []finding.Record) error {
	for i, r := range records {
		replies := p.threads[r.ID].replies
		for n, c := range slices.Concat(replies, p.conversation) {
			if strings.HasPrefix(c.Body, report.Marker) || n >= len(replies) && !strings.Contains(c.Body, r.ID) {
				continue
			}
			maintainer, err := p.canWrite(ctx, c.User.Login)
			if err != nil {
				return err
			}
			reply := finding.Reply{Author: c.User.Login, Body: c.Body, Maintainer: maintainer}
			records[i].Replies = append(records[i].Replies, reply)
		}
	}
	return nil
}

// writeLevels are the permissions that include write access.
var writeLevels = []string{"write", "admin", "owner"}

// canWrite reports whether someone has write access. If the token may not ask, inferWrite guesses. On GitHub,
// that guess also accepts members who may only read.
func (p *pullRequest) canWrite(ctx context.Context, login string) (bool, error) {
	if can, known := p.writers[login]; known {
		return can, nil
	}
	// The repository's owner always has write access.
	if strings.EqualFold(login, path.Dir(p.repository)) {
		return true, nil
	}
	var access struct{ Permission string }
	err := p.get(ctx, p.repo("/collaborators/%s/permission", url.PathEscape(login)), &access)
	can := slices.Contains(writeLevels, access.Permission)
	if Denied(err) || status(err) == http.StatusUnauthorized {
		can, err = p.inferWrite(ctx, p, login)
	}
	if err != nil && !Denied(err) {
		return false, err
	}
	p.writers[login] = can
	return can, nil
}

const (
	// stateMarker opens the second line of our comments, which holds a state as JSON, in gzip and base64.
	// The summary has the whole state, and the first comment of a thread has a copy of its finding's record.
	stateMarker = report.Marker + ":state 1 "

	summaryStateBytes = 40_000
	threadStateBytes  = 8_000
	unpackedBytes     = 16 << 20
)

// packState returns the state as a hidden line of about limit bytes at most. It also reports whether the line has
// every fingerprint and record.
func packState(state finding.State, limit int) (line string, whole bool) {
	count := len(state.Reviewed) + len(state.Records)
	for {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		// Encoding a State into memory cannot fail.
		_ = json.NewEncoder(zipper).Encode(state)
		_ = zipper.Close()
		encoded := base64.StdEncoding.EncodeToString(packed.Bytes())
		smaller, shrinks := state.Smaller()
		if len(encoded) <= limit || !shrinks {
			return stateMarker + encoded + " -->", len(state.Reviewed)+len(state.Records) == count
		}
		state = smaller
	}
}

// live reports whether people can still act on a finding, by dismissing it or by taking that back.
func live(r finding.Record) bool { return r.Status == finding.Open || r.Status == finding.Dismissed }

// unpackState reads the state in one of our comments. A comment that has none gives the empty state.
func unpackState(body string) (state finding.State, err error) {
	_, rest, _ := strings.Cut(body, "\n")
	rest, found := strings.CutPrefix(rest, stateMarker)
	if !found {
		return state, nil
	}
	encoded, _, _ := strings.Cut(rest, " ")
	unzipper, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		return state, err
	}
	data, err := io.ReadAll(io.LimitReader(unzipper, unpackedBytes))
	if err != nil {
		return state, err
	}
	if err := json.Unmarshal(data, &state); err != nil {
		return finding.State{}, err
	}
	return state, nil
}
