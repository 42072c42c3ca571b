package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/review"
)

// A reviewResult has both a report and an error if only some parts failed.
type reviewResult struct {
	Status string `json:"status"`
	*review.Report
}

func (r reviewResult) fit() any {
	const keysAndError = 6000
	if len(encode(r)) > maxResult {
		r.Report = r.Shortened(maxResult - keysAndError)
	}
	return r
}

func (s *Server) reviewChanges() tool {
	type arguments struct {
		Base   string   `json:"base"`
		Staged bool     `json:"staged"`
		Paths  []string `json:"paths"`
		Focus  string   `json:"focus"`
		Model  string   `json:"model"`
	}
	declaration := mcp.NewTool("review_changes",
		mcp.WithDescription("Have Gemini review the project's git changes for bugs: by default all uncommitted work. "+
			"It reads the diff itself. Findings are opinions: check each before acting."),
		effects("Review changes with Gemini", true, false, false, true),
		mcp.WithString("base", mcp.Description("Review the commits since this branch or commit instead.")),
		mcp.WithBoolean("staged", mcp.Description("Review only what is staged.")),
		mcp.WithArray("paths", mcp.WithStringItems(), mcp.Description("Only these files or folders.")),
		mcp.WithString("focus", mcp.Description("What the change is for, or what to look at most.")),
		mcp.WithString("model", mcp.Description("flash, pro or a model's name.")),
	)
	return declare(declaration, func(ctx context.Context, args arguments) (any, *fault.Error) {
		if failure := s.Service.Health(); failure != nil {
			return failed(failure)
		}
		if s.Service.Project() == "" {
			return failed(&fault.Error{Kind: fault.FileRefused, Message: "this server reads no files", Hint: "start it with --project-root"})
		}
		change, err := review.Local(ctx, s.Service.Project(), review.Selection{Staged: args.Staged, Base: args.Base, Paths: args.Paths})
		if err != nil {
			return failed(err)
		}
		report, err := review.Run(ctx, s.Service, change, review.Options{Redactor: s.Redactor, Focus: args.Focus, Model: args.Model, Progress: progress(ctx)})
		if report == nil {
			return failed(err)
		}
		if err != nil {
			return reviewResult{"error", report}, report.Error
		}
		return reviewResult{Status: "success", Report: report}, nil
	})
}
