package mcpserver

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func (s *Server) consultGemini() tool {
	declaration := mcp.NewTool("consult_gemini",
		mcp.WithDescription(
			"Get a second opinion from Gemini. It may read the project, but edits and runs nothing, and does not see "+
				"this conversation. Secrets are redacted."),
		effects("Consult Gemini", true, false, false, true),
		stringArgument("query", "The question.", mcp.Required()),
		stringArgument("context", "Background: constraints, errors, what was tried."),
		stringArgument("position", "Your own answer, for Gemini to agree or disagree with."),
		listArgument("files",
			"Project files, path:10-40, folders or globs to attach. Name images and PDFs one by one."),
		boolArgument("comparison_mode", "Also return a structured synthesis.", mcp.DefaultBool(true)),
		boolArgument("blind", "Gemini answers before it sees your position or the history, then compares."),
		stringArgument("mode", "The kind of help; opinion by default.", mcp.Enum(consult.Modes(s.Settings)...)),
		stringArgument("thinking", "How hard to think; each mode has a default.", mcp.Enum(llm.Efforts()...)),
		stringArgument("model", "flash, pro, or a model from gemini_status."),
		listArgument("models", "2 to 5 models that answer separately; the first then compares the answers."),
		boolArgument("web_search", "Search the web and return sources, instead of exploring the project."),
		stringArgument("search_from", "Search only pages from this date on: YYYY-MM-DD."),
		stringArgument("search_to", "Search only pages up to this date."),
		stringArgument("cache_ttl", "Have Google keep the thread's files this long, such as 30m. Billed by the hour."),
		stringArgument("thread", "Name of a conversation that lasts across restarts."),
		stringArgument("branch_from", "A consultation_id to continue from, leaving its conversation as it is."),
		withRoot(),
		boolArgument("force", "Consult although consultations are disabled. Only if the user asks.",
			mcp.DefaultBool(false)),
	)
	// Claude Code would otherwise have to look the tool up before its first use.
	declaration.Meta = mcp.NewMetaFromMap(map[string]any{"anthropic/alwaysLoad": true})
	return declare(declaration, func(ctx context.Context, request consult.Request) (any, *fault.Error) {
		request.Progress = progress(ctx)
		result := consultationResult{s.Service.Consult(ctx, request)}
		if result.Status == "error" {
			return result, result.Error
		}
		return result, nil
	})
}

// A consultationResult is a result that can be cut to maxResult.
type consultationResult struct{ consult.Result }

// excess is the number of characters by which the result is too long.
func (c consultationResult) excess() int { return utf8.RuneCount(encode(c)) - maxResult }

// fit shortens the lists if they take over half of the space, and then the responses.
func (c consultationResult) fit() any {
	if c.excess() <= 0 {
		return c
	}
	rest := "It was not stored, so ask for less at a time."
	if c.Stored {
		rest = fmt.Sprintf("For all of it, read the resource %s%s or run `gemini-consult history show %[2]s`.",
			consultationURI, c.ConsultationID)
	}
	whole, opinions := c.Response, c.Opinions
	c.Response, c.Opinions = "", nil
	if c.excess() > -maxResult/2 {
		c.shortenLists()
	}
	c.Notes = append(slices.Clip(c.Notes), fmt.Sprintf("This result was cut to %d characters. %s", maxResult, rest))
	c.Response, c.Opinions = whole, slices.Clone(opinions)
	for keep := maxResult; keep > 0 && c.excess() > 0; keep = keep * 19 / 20 {
		c.Response, _ = text.Shorten(whole, keep)
		for i, opinion := range opinions {
			c.Opinions[i].Response, _ = text.Shorten(opinion.Response, keep/len(opinions))
			c.Opinions[i].Synthesis = shortSynthesis(opinion.Synthesis, 1)
		}
	}
	return c
}

func (c *consultationResult) shortenLists() {
	c.FilesRead, c.Sources, c.Notes = first(c.FilesRead, 30), first(c.Sources, 10), first(c.Notes, 5)
	c.Synthesis = shortSynthesis(c.Synthesis, 5)
}

// shortSynthesis keeps the first n of each list.
func shortSynthesis(whole *consult.Synthesis, n int) *consult.Synthesis {
	if whole == nil {
		return nil
	}
	s := whole.Map(func(content string) string {
		content, _ = text.Shorten(content, 300)
		return content
	})
	s.Agreed, s.Disputed = first(s.Agreed, n), first(s.Disputed, n)
	s.Alternatives, s.Evidence = first(s.Alternatives, n), first(s.Evidence, n)
	return s
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }
