package mcpserver

import (
	"context"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// A reviewResult has both a report and an error if only some parts failed.
type reviewResult struct {
	Status string `json:"status"`
	*report.Report
}

type reviewArguments struct {
	Base    string   `json:"base"`
	Staged  bool     `json:"staged"`
	Paths   []string `json:"paths"`
	Focus   string   `json:"focus"`
	Model   string   `json:"model"`
	Models  []string `json:"models"`
	Full    bool     `json:"full"`
	Dismiss []string `json:"dismiss"`
	Root    string   `json:"root"`
}

func (s *Server) review(ctx context.Context, args reviewArguments) (any, error) {
	models, err := consult.ModelNames(args.Model, args.Models)
	if err != nil {
		return nil, err
	}
	policy, err := s.Workspace.Policy(ctx, workspace.Where{Root: args.Root})
	if err != nil {
		return nil, err
	}
	reviewer := review.Reviewer{Service: s.Service}
	if failure := reviewer.Health(ctx, policy, models); failure != nil {
		return nil, failure
	}
	task := review.Task{
		Policy: policy, Focus: args.Focus, Models: models, Full: args.Full, Verify: true,
		Progress: progress(ctx),
	}
	selection := change.Selection{Staged: args.Staged, Base: args.Base, Paths: args.Paths}
	if err := task.SelectLocal(ctx, selection); err != nil {
		return nil, err
	}
	if len(args.Dismiss) > 0 {
		if _, err := reviewer.SetDismissed(ctx, args.Dismiss, true); err != nil {
			return nil, err
		}
	}
	report, err := reviewer.Run(ctx, task)
	if report == nil {
		return nil, err
	}
	if err != nil {
		report.Error = s.Fault(err)
		return reviewResult{"error", report}, err
	}
	return reviewResult{"success", report}, nil
}
