package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/review"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const maxAppliedBytes = 8 << 20 // No larger file is reviewed.

// act runs --apply, --dismiss or --undismiss. It reports what it has done even if a later suggestion cannot be applied.
func (r *reviewRun) act(ctx context.Context) error {
	err := r.openService(ctx, config.Sources{})
	if err != nil {
		return err
	}
	result := &report.Report{}
	for i := 0; i < len(r.apply) && err == nil; i++ {
		var diff string
		diff, err = r.applySuggestion(ctx, r.apply[i])
		result.Summary += diff
	}
	if len(r.apply) == 0 {
		result, err = r.reviewer.SetDismissed(ctx, slices.Concat(r.dismiss, r.undismiss), len(r.dismiss) > 0)
		if err != nil {
			return err
		}
	}
	if r.format == "text" {
		return errors.Join(err, printText(report.Inert(text.Plain(result.Summary))))
	}
	result.Root, result.Error = r.Policy.Root, fault.From(err)
	return errors.Join(err, r.print(result))
}

// applySuggestion edits the file of a finding, and returns the diff.
func (r *reviewRun) applySuggestion(ctx context.Context, id string) (string, error) {
	f, err := r.reviewer.Find(ctx, id)
	if err != nil {
		return "", err
	}
	if r.Policy.NoFiles != nil {
		return "", r.Policy.NoFiles
	}
	folder := source.Folder(r.Policy.Root)
	// Resolve refuses a path or a link that leaves the project.
	target, _, err := folder.Resolve(ctx, f.Path)
	if err != nil {
		return "", err
	}
	saved, err := folder.Read(ctx, target, maxAppliedBytes)
	if err != nil {
		return "", err
	}
	edited, diff, err := review.Apply(f, saved, r.reviewer.Service.Redact)
	if err != nil {
		return "", fault.New(fault.FileRefused, f.ID+" was not applied to "+f.Where()+": "+err.Error(),
			"review the change again, or edit the file by hand")
	}
	if !r.dryRun {
		if err := paths.Replace(filepath.Join(r.Policy.Root, target), edited, 0); err != nil {
			return "", err
		}
	}
	return diff, nil
}
