package consult

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// historyBudget bounds, in bytes, the earlier exchanges in a prompt.
const historyBudget = 96 << 10

// recall reads the earlier exchanges of the conversation. They are read only once, so that the exchanges that are sent
// are the same ones from which continueThread chose the model.
func (s *Service) recall(ctx context.Context, c *consultation) (err error) {
	r := c.request
	switch {
	case c.remembers():
	case r.BranchFrom != "":
		return fault.Invalid("turn include_history on", "branch_from needs the history, which the settings turn off")
	case r.Thread == "":
		return nil
	}
	// Even with the history off, a thread keeps its model.
	limit := max(1, c.Policy.MaxHistoryEntries.Value)
	c.exchanges, err = s.options.Store.Recall(ctx, c.conversation, r.BranchFrom, limit)
	// The thread may be held with another provider. If its model cannot be read, the usual one must not take over.
	modelUnknown := r.Thread != "" && r.Model == "" && len(r.Models) == 0 && len(s.options.Engines) > 1
	switch {
	case errors.Is(err, history.ErrNotFound):
		return fault.New(fault.NotFound,
			fmt.Sprintf("there is no answered consultation %.100q to branch from", r.BranchFrom),
			"use a consultation_id from a result or from `gemini-consult history list`")
	case err != nil && modelUnknown:
		return fmt.Errorf("the thread's model is unknown, so name one: %w", err)
	case err != nil && r.BranchFrom == "":
		c.notes.Add("The history could not be read, so the model saw nothing earlier: %v", err)
		return nil
	}
	return err
}

// historyText returns the earlier exchanges as text for the prompt.
func (c *consultation) historyText() string {
	name, entries := c.modelName(), c.exchanges
	if !c.remembers() && c.request.Thread != "" {
		c.notes.Add("The settings turn the history off, so %s saw nothing earlier of this thread.", name)
		return ""
	}
	// What was said to a provider other than Google, such as a local one, stays with that provider. Only a thread or a
	// branch, which the user names, carries it elsewhere.
	if c.conversation.Kind != history.Named {
		entries = slices.DeleteFunc(entries, func(e history.Entry) bool {
			provider := llm.Provider(e.Model)
			return provider != "" && (provider != llm.Provider(c.spec.Model) || c.panel != nil)
		})
		if hidden := len(c.exchanges) - len(entries); hidden > 0 {
			c.notes.Add("%s did not see %s with another provider.", name, text.Plural(hidden, "earlier exchange"))
		}
	}
	content, shown, cut := fitHistory(entries)
	if left := len(entries) - shown; left > 0 {
		c.notes.Add("To keep the history small, %s did not see the oldest %s.", name, text.Plural(left, "exchange"))
	}
	if cut {
		c.notes.Add("To keep the history small, %s saw only the two ends of the last exchange.", name)
	}
	return tagged("earlier_exchanges", content)
}

// fitHistory keeps the newest exchanges that fit the budget, and always some of the last.
func fitHistory(entries []history.Entry) (content string, shown int, cut bool) {
	var exchanges []string
	left := historyBudget
	for _, e := range slices.Backward(entries) {
		exchange := tagged("files_seen", strings.Join(e.Files, ", ")) + tagged("context", e.Context) +
			tagged("question", e.Query) + tagged("position", e.Position) + labelledAnswer(e)
		if len(exchange) > left {
			if len(exchanges) == 0 {
				return text.Shorten(exchange, historyBudget/utf8.UTFMax), 1, true
			}
			break
		}
		left -= len(exchange)
		exchanges = append(exchanges, exchange)
	}
	slices.Reverse(exchanges)
	return strings.TrimSpace(strings.Join(exchanges, "\n")), len(exchanges), false
}

// labelledAnswer names the model that answered, so that another model does not take the answer for its own.
func labelledAnswer(e history.Entry) string {
	return fmt.Sprintf("<answer model=%q>\n%s\n</answer>\n",
		cmp.Or(e.Model, unknown), withConclusion(e.Response, resultOf(e).Synthesis))
}

func resultOf(e history.Entry) (result storedResult) {
	// An imported entry may have no result.
	_ = json.Unmarshal(e.Result, &result)
	return result
}

// An inheritance is what a follow-up takes over from the previous exchange. It is stored in that exchange's result.
type inheritance struct {
	Model  string   `json:"model,omitempty"` // as asked for, whichever answered
	Models []string `json:"models,omitempty"`
	// Files are as in a request, and relative to the root if they are in it.
	Files []string `json:"files,omitempty"`
	// Outside are the files beyond the root that the command line attached.
	Outside []string `json:"outside,omitempty"`
	// root is the folder that Files are relative to. It comes from the stored result.
	root string
}

// continueThread gives a question in a thread, or in a branch, the model of the exchange before it, and notes that
// exchange's files for earlierFiles.
//
// If that model may no longer be used, the usual one takes over, but only at the same provider. A thread that was
// held with a local model must never go elsewhere unless the user names the new model.
func (s *Service) continueThread(c *consultation) error {
	r, p := &c.request, c.Policy
	if c.conversation.Kind != history.Named || len(c.exchanges) == 0 {
		return nil
	}
	last := c.exchanges[len(c.exchanges)-1]
	c.inherited = *cmp.Or(resultOf(last).FollowUp, &inheritance{Model: last.Model})
	c.inherited.root = resultOf(last).Root
	if !c.remembers() {
		c.inherited.Files, c.inherited.Outside = nil, nil
	}
	if r.Model != "" || len(r.Models) > 0 {
		return nil
	}
	models := text.AppendNew(slices.Clone(c.inherited.Models), c.inherited.Model)
	_, err := s.Models(p, models, "")
	switch {
	case err == nil:
		r.Model, r.Models = c.inherited.Model, c.inherited.Models
	case slices.ContainsFunc(models, func(m string) bool { return llm.Provider(m) == llm.Provider(p.Model.Value) }):
		c.notes.Add("The thread's model was not kept: %v.", err)
	default:
		why := fault.From(err)
		return fault.New(why.Kind, "the thread's model cannot be used: "+why.Message,
			why.Hint+"; or name another model, which is then sent the whole thread")
	}
	return nil
}

// remembers reports whether earlier exchanges are sent.
func (c *consultation) remembers() bool {
	return c.Policy.IncludeHistory.Value && c.Policy.MaxHistoryEntries.Value > 0
}

// earlierFiles returns, as absolute paths, those files of the exchange before that this caller could have named.
func (s *Service) earlierFiles(ctx context.Context, c *consultation) (files []string) {
	var withheld, unread []string
	// Read from the earlier question's root. Use the current root instead if the earlier one no longer exists, or if
	// both are worktrees of one repository.
	root := paths.Real(c.inherited.root)
	if root == "" || git.MainWorktree(root) == git.MainWorktree(c.Policy.Root) {
		root = c.Policy.Root
	}
	for _, file := range c.inherited.Files {
		if filepath.IsLocal(file) && root != "" {
			file = filepath.Join(root, file)
		}
		switch {
		case filepath.IsAbs(file) && paths.Holds(c.Policy.Root, file),
			filepath.IsAbs(file) && !c.request.fromCommandLine() && c.reader != nil:
			// The server's own rules decide whether it may read the file.
			files = append(files, file)
		default:
			withheld = append(withheld, filepath.Base(file))
		}
	}
	for _, file := range c.inherited.Outside {
		// An imported entry could name any file, so the store must remember that this one was attached.
		if attached, _ := s.options.Store.WasAttached(ctx, file); attached && c.request.fromCommandLine() {
			files = append(files, file)
		} else {
			withheld, unread = append(withheld, filepath.Base(file)), append(unread, file)
		}
	}
	// The files that this request may not read still stay with the thread.
	c.inherited.Outside = unread
	if len(withheld) > 0 {
		c.notes.Add("Earlier files of the thread were not sent again, since they are outside the project: %.500s.",
			strings.Join(withheld, ", "))
	}
	return files
}

// inheritanceFrom returns what a follow-up to c takes over, and the files outside the project that the command line
// has now attached.
func (s *Service) inheritanceFrom(c consultation) (next *inheritance, attached []string) {
	r := c.request
	next = &inheritance{Models: r.Models}
	if len(r.Models) == 0 {
		next.Model = s.Redact(cmp.Or(r.Model, c.Policy.Model.Value))
	}
	for _, file := range r.Files {
		file = s.Redact(file)
		switch below, inRoot := paths.Within(c.Policy.Root, file); {
		case inRoot:
			next.Files = text.AppendNew(next.Files, below)
		case r.fromCommandLine():
			attached = text.AppendNew(attached, file)
		default:
			next.Files = text.AppendNew(next.Files, file)
		}
	}
	next.Outside = text.AppendNew(slices.Clone(c.inherited.Outside), attached...)
	return next, attached
}
