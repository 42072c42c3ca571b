package cli

import (
	"context"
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

// act runs --apply, --dismiss or --undismiss on each id, and stops at the first that fails.
func (r *reviewRun) act(ctx context.Context) error {
	if err := r.openService(ctx, config.Sources{}); err != nil {
		return err
	}
	if err := r.reviewer.CheckIDs(ctx, slices.Concat(r.dismiss, r.undismiss)); err != nil {
		return err
	}
	result := report.New()
	result.Root = r.Policy.Root
	for _, id := range slices.Concat(r.apply, r.dismiss, r.undismiss) {
		done, err := r.actOn(ctx, id, result)
		if err != nil {
			return err
		}
		if r.format != "text" {
			result.Summary += done
		} else if err := r.printText(report.Inert(text.Plain(done))); err != nil {
			return err
		}
	}
	if r.format == "text" {
		return nil
	}
	return r.print(result)
}

// actOn returns what it did, which for --apply is the diff.
func (r *reviewRun) actOn(ctx context.Context, id string, result *report.Report) (string, error) {
	if len(r.dismiss) > 0 {
		f, err := r.reviewer.Dismiss(ctx, id)
		result.Dismissed = append(result.Dismissed, f)
		return f.ID + " at " + f.Where() + " will not count again.\n", err
	}
	if len(r.undismiss) > 0 {
		f, err := r.reviewer.Undismiss(ctx, id)
		return f.ID + " at " + f.Where() + " counts again.\n", err
	}
	f, err := r.reviewer.Find(ctx, id)
	if err != nil {
		return "", err
	}
	if r.Policy.NoFiles != nil {
		return "", r.Policy.NoFiles
	}
	folder := source.Folder(r.Policy.Root)
	target, _, err := folder.Resolve(ctx, f.Path) // This refuses a path or a link that leaves the project.
	if err != nil {
		return "", err
	}
	saved, err := folder.Read(ctx, target, maxAppliedBytes)
	if err != nil {
		return "", err
	}
	edited, diff, err := review.Apply(f, saved, r.service.Redact)
	if err != nil {
		return "", fault.New(fault.FileRefused, f.ID+" was not applied to "+f.Where()+": "+err.Error(),
			"review the change again, or edit the file by hand")
	}
	if r.dryRun {
		return diff, nil
	}
	return diff, paths.Replace(filepath.Join(r.Policy.Root, target), edited, 0)
}
