package mcpserver

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func (s *Server) consult(ctx context.Context, request consult.Request) (any, *fault.Error) {
	request.Progress = progress(ctx)
	result := consultationResult{s.Service.Consult(ctx, request)}
	if result.Status == "error" {
		return result, result.Error
	}
	return result, nil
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
