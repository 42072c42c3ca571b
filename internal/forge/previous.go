package forge

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const findingMarker = report.Marker + ":finding "

// Previous returns what the last review left in our summary, with what people
// have since said and dismissed, and notes on what could not be read.
func (p *PullRequest) Previous(ctx context.Context) (finding.State, []string, error) {
	state, notes, err := p.previous(ctx)
	if err != nil {
		return state, nil, p.explain("reading the pull request's comments", err)
	}
	return state, notes, nil
}

func (p *PullRequest) previous(ctx context.Context) (state finding.State, notes []string, err error) {
	if err := p.readLogin(ctx); err != nil {
		return state, nil, err
	}
	if err := p.readPosts(ctx); err != nil {
		return state, nil, err
	}
	state, err = unpackState(p.summary.Body)
	if err != nil {
		return state, []string{"What the summary kept of the last review could not be read, so this one started afresh."}, nil //nolint:nilerr // the note says it
	}

	var resolvers map[int64]string
	if len(p.threads) > 0 {
		if resolvers, err = p.forge.Resolvers(ctx); err != nil {
			notes = append(notes, fmt.Sprintf("%s did not say which threads are resolved: %v", p.Name, err))
		}
	}
	for i := range state.Records {
		r := &state.Records[i]
		if r.Status != finding.Open && r.Status != finding.Dismissed {
			continue
		}
		asked, err := p.readResponses(ctx, r, resolvers)
		if err != nil {
			return state, nil, err
		}
		_, hasThread := p.threads[r.ID]
		writer := slices.IndexFunc(asked, func(login string) bool { return p.writers[login] })
		switch {
		case writer >= 0:
			r.Status, r.Reason = finding.Dismissed, "By "+asked[writer]+"."
		case hasThread && resolvers != nil: // a dismissal, if there was one, has been taken back
			r.Status, r.Reason = finding.Open, ""
		}
		if r.Status == finding.Open && len(asked) > 0 {
			notes = text.AppendNew(notes, asked[0]+" is not known to have write access, and so cannot dismiss a finding.")
		}
	}
	return state, notes, nil
}

func (p *PullRequest) readLogin(ctx context.Context) error {
	p.login = p.Login
	if p.Token == "" {
		return nil
	}
	var user User
	err := p.Call(ctx, http.MethodGet, "user", nil, &user)
	if err == nil {
		p.login = user.Login
	}
	if Denied(err) { // an app's token
		return nil
	}
	return err
}

// readPosts reads the conversation, and finds our summary and our threads.
func (p *PullRequest) readPosts(ctx context.Context) (err error) {
	if p.conversation, err = List[Comment](ctx, p.API, p.Repo("/issues/%d/comments", p.Number)); err != nil {
		return err
	}
	if i := slices.IndexFunc(p.conversation, func(c Comment) bool { return p.ours(c, p.summaryMarker()) }); i >= 0 {
		p.summary = p.conversation[i]
	}
	return p.readThreads(ctx)
}

func (p *PullRequest) readThreads(ctx context.Context) error {
	threads, err := p.forge.Threads(ctx)
	p.threads = map[string]Thread{}
	for _, thread := range threads {
		if p.ours(thread.Comment, findingMarker) {
			id, _, _ := strings.Cut(thread.Body[len(findingMarker):], " ")
			p.threads[id] = thread
		}
	}
	return err
}

// ours reports a post that we made. Anyone can copy a marker, so the author counts too.
func (p *PullRequest) ours(c Comment, marker string) bool {
	return p.login != "" && strings.EqualFold(c.User.Login, p.login) && strings.HasPrefix(c.Body, marker)
}

// summaryMarker gives a review of some paths its own summary, so that its verdict does not replace that of the whole.
func (p *PullRequest) summaryMarker() string {
	if p.scope == nil {
		return report.Marker + ":summary -->"
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", p.scope))
	return fmt.Sprintf("%s:summary %x -->", report.Marker, sum[:8])
}

// readResponses gives a record its replies, and returns who asked to dismiss it.
// A comment in the conversation is a reply if it names the finding's id.
func (p *PullRequest) readResponses(ctx context.Context, r *finding.Record, resolvers map[int64]string) (asked []string, err error) {
	thread := p.threads[r.ID]
	for i, reply := range slices.Concat(thread.Replies, p.conversation) {
		said := ownWords(reply.Body)
		if i >= len(thread.Replies) {
			said = wordsAbout(r.ID, said)
		}
		if said == "" || strings.HasPrefix(reply.Body, report.Marker) {
			continue
		}
		maintainer, err := p.canWrite(ctx, reply.User.Login, reply.Association)
		if err != nil {
			return nil, err
		}
		r.Replies = append(r.Replies, finding.Reply{Author: reply.User.Login, Body: reply.Body, Maintainer: maintainer})
		if dismisses(said) {
			asked = append(asked, reply.User.Login)
		} else if maintainer && agreement.MatchString(said) {
			asked = nil // a maintainer's later word counts
		}
	}
	resolver := resolvers[thread.ID]
	if resolver == "" {
		return asked, nil
	}
	// Besides those with write access, only the pull request's author can resolve a thread.
	association := "COLLABORATOR"
	if strings.EqualFold(resolver, p.info.User.Login) {
		association = p.info.Association
	}
	_, err = p.canWrite(ctx, resolver, association)
	return append(asked, resolver), err
}

// canWrite reports whether someone has write access, and keeps the answer in p.writers.
func (p *PullRequest) canWrite(ctx context.Context, login, association string) (bool, error) {
	if can, known := p.writers[login]; known {
		return can, nil
	}
	var access struct{ Permission string }
	err := p.Call(ctx, http.MethodGet, p.Repo("/collaborators/%s/permission", url.PathEscape(login)), nil, &access)
	can := slices.Contains([]string{"write", "admin", "owner"}, access.Permission)
	if Denied(err) || status(err) == http.StatusUnauthorized {
		can, err = p.forge.InferWrite(ctx, login, association)
	}
	if err != nil {
		return false, err
	}
	p.writers[login] = can
	return can, nil
}
