package autoconsult

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// promptsSent is how many of the user's prompts are sent. The last prompt alone is often just "yes, do that".
const promptsSent = 3

// These bound, in characters, each piece as it is sent.
const (
	promptLimit  = 20_000
	replyLimit   = 6000
	commandLimit = 300
	outputLimit  = 2000
)

func sendsReplies(s config.Settings) bool { return s.AutoEvidence.Value != "reply" }
func sendsDiff(s config.Settings) bool    { return sendsReplies(s) && s.Explore.Value }
func sendsOutput(s config.Settings) bool  { return s.AutoEvidence.Value == "output" }
func modelOf(s config.Settings) string    { return cmp.Or(s.AutoModel.Value, s.Model.Value) }

// recent returns the turns whose prompts are sent. A prompt of a few letters, such as "1" or "commit", says too
// little to count as one of them.
func (c conversation) recent() conversation {
	const tooShort = 10
	first := len(c)
	for counted := 0; first > 0 && counted < promptsSent; {
		if first--; len(c[first].Prompt) > tooShort {
			counted++
		}
	}
	return last(c[first:], turnsKept-1)
}

// request builds the request of a moment that fires.
func (r *Runner) request(ctx context.Context, s scene, o outcome) consult.Request {
	turns := s.turns.recent()
	for i := len(turns) - 2; i >= 0; i-- {
		if r.isOffIn(ctx, turns[i].dirs...) {
			turns = slices.Concat(turns[:i], turns[i+1:])
		}
	}
	s.turns = turns
	m, settings := o.moment, o.policy.Settings
	// A test checks that each moment has a prompt.
	instructions, _ := prompts.ReadFile("prompts/" + m.name + ".md")
	request := consult.Request{
		Auto: cmp.Or(s.SessionID, "unknown"), Source: m.name, Policy: &o.policy, Model: modelOf(settings),
		Instructions: r.named(string(instructions)), Thinking: m.thinking,
		Position: cmp.Or(strings.TrimSpace(s.position()), "(There is no reply.)"),
		Query: cmp.Or(r.excerpt(turns.current().Prompt, promptLimit),
			"(The user's question is not available: judge the reply by itself.)"),
	}
	var parts []string
	add := func(evidence, format string, args ...any) {
		parts = append(parts, fmt.Sprintf(r.named(format), args...))
		request.Evidence = text.AppendNew(request.Evidence, r.named(evidence))
	}
	for i, t := range turns {
		isEarlier := i < len(turns)-1
		if isEarlier {
			add("", "Earlier, the user wrote:\n%s", r.excerpt(t.Prompt, promptLimit))
		}
		for _, failure := range t.failures {
			if sendsOutput(settings) {
				output := []rune(r.Service.Redact(text.StripEscapes(failure.output)))
				add("the end of failed commands' output", "A command of {agent}'s failed: %s\nIts output ended:\n%s",
					r.excerpt(failure.target, commandLimit), string(last(output, outputLimit)))
			}
		}
		switch {
		case !isEarlier || !sendsReplies(settings) || t.Reply == "":
		case t.Reply == s.position():
			add("", "{agent} replied with the position below.")
		default:
			add("{agent}'s earlier replies", "{agent} replied:\n%s", r.excerpt(t.Reply, replyLimit))
		}
	}
	if m.judgesEdits {
		for _, command := range sendableCommands(ctx, o.policy, turns.current().Commands) {
			add("{agent}'s commands", "For the question below, {agent} ran: %s", r.excerpt(command, commandLimit))
		}
	}
	request.Context = strings.Join(parts, "\n\n")
	if sendsDiff(settings) {
		request.Work = s.work(m)
	}
	return request
}

// sendableCommands leaves out each command that names a hidden file, because a command such as `echo PORT=1 >>.env`
// holds part of the file. A command may follow a cd, so each word is looked up in every folder named so far.
// A file that does not exist is looked up only in the root, the working folder and the folders that cd entered.
// So a command with a word such as process.env is left out too. It cannot be told apart from a command that wrote a
// credential file of that name, which was deleted later.
func sendableCommands(ctx context.Context, policy workspace.Policy, commands []string) []string {
	rules, dirs := evidenceRules(policy), []string{policy.Root, policy.Dir}
	entered := slices.Clone(dirs)
	return text.Filter(commands, func(command string) bool {
		var names []string
		words := shellWord.FindAllString(variables.Replace(command), -1)
		for i, word := range words {
			if word[0] == '~' {
				word = paths.Home() + word[1:]
			}
			// A plain word, such as build in "go build", names a missing file only if the command redirects output.
			mayBeFile := strings.ContainsAny(word, "./") || strings.Contains(command, ">")
			for _, dir := range dirs {
				file := paths.From(dir, word)
				file = cmp.Or(paths.Real(file), file)
				if info, err := os.Stat(file); err == nil && info.IsDir() {
					dirs = text.AppendNew(dirs, file)
					if i > 0 && words[i-1] == "cd" {
						entered = text.AppendNew(entered, file)
					}
				} else if err == nil || mayBeFile && slices.Contains(entered, dir) {
					name, _ := paths.Within(policy.Root, file)
					names = append(names, cmp.Or(name, file))
				}
			}
		}
		hidden, err := rules.Hidden(ctx, names)
		return err == nil && len(hidden) == 0
	})
}

var shellWord = regexp.MustCompile(`[^\s'"<>|;&()=,]+`)

// variables expands the shell variables that commonly start a path.
var variables = strings.NewReplacer(`"$HOME"`, "~", "$HOME", "~", "${HOME}", "~",
	`"$PWD"`, ".", "$PWD", ".", "${PWD}", ".", "$(pwd)", ".")

func evidenceRules(policy workspace.Policy) *access.Rules {
	return access.New(access.Scope{Root: policy.Root, Origins: policy.Origins, Use: access.Evidence})
}

// work returns the changes that are sent. If the snapshots found no edits, the uncommitted changes of the files that
// the edit tools changed are sent instead.
func (s scene) work(m moment) window.Work {
	work, turns := window.Work{Guidance: m.guidance}, s.turns.recent()
	for i, t := range s.recorded {
		if m.judgesEdits {
			work.Edits = append(work.Edits, t.Edits[t.Judged:]...)
		} else if len(s.recorded)-i <= max(len(turns), turnsJudged) {
			work.Edits = append(work.Edits, t.Edits...)
		}
	}
	for _, t := range turns {
		for _, edit := range t.edited {
			work.Files = text.AppendNew(work.Files, edit.target)
		}
	}
	return work
}

// isStale reports whether code that an opinion quotes has changed. Each verified quote must still be in its file,
// except that a line which the agent deleted must still be gone.
func (r *Runner) isStale(o outcome) bool {
	return slices.ContainsFunc(o.result.Synthesis.Evidence, func(cited consult.Evidence) bool {
		if !cited.Verified {
			return false
		}
		file := paths.From(o.policy.Root, cited.Path)
		// The errors below are ignored, because a file that is binary or gone holds no quote.
		holds := func(data []byte) bool {
			data, _ = source.Text(file, data)
			_, _, found := window.FindQuote(r.Service.Redact(string(data)), cited.Quote, cited.Line)
			return found
		}
		expected := true
		for _, edit := range o.edits {
			if filepath.Join(edit.Root, edit.Path) == file {
				expected = holds([]byte(edit.After.Text))
			}
		}
		now, _ := source.ReadFile(file, git.MaxDiffFile)
		return holds(now) != expected
	})
}

// named replaces {agent} in a template with the agent's name.
func (r *Runner) named(template string) string {
	return strings.ReplaceAll(template, "{agent}", r.Agent.Name)
}

// excerpt redacts before it cuts, because half of a secret would not be recognised.
func (r *Runner) excerpt(content string, limit int) string {
	return text.Shorten(r.Service.Redact(content), limit)
}
