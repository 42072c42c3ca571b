package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func newChatCommand(a *app) *cobra.Command {
	var opts questionOptions
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Talk with Gemini, keeping the model and the files",
		Long: "Talk with Gemini, keeping the model and the files. Ctrl-C stops an answer, and Ctrl-D or exit leaves.\n" +
			"Each line of piped input is a question.",
		Example: `  gemini-consult chat -m pro -f cache.go
  gemini-consult chat -c`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runChat(cmd.Context(), a, opts) },
	}
	opts.addFlags(cmd, a)
	return cmd
}

func runChat(ctx context.Context, a *app, opts questionOptions) error {
	b, err := a.open(openOptions{})
	if err != nil {
		return err
	}
	defer b.Close()
	request, err := opts.resolve(ctx, b)
	if err != nil {
		return err
	}
	request.Mode, request.ComparisonMode = cmp.Or(request.Mode, "chat"), new(false)
	if request.Thread == "" {
		request.Thread = "chat-" + strings.ToLower(rand.Text()[:6])
		request.TemporaryThread = true
		if !b.settings.LogConsultations.Value {
			defer deleteCaches(a, b, request.Thread)
		}
	}
	// A wrong flag or a missing file is reported before the user has typed a question.
	request.Query = "?"
	if _, err := b.Preview(ctx, request); err != nil {
		return err
	}
	b.prewarm(ctx)

	input := newLineReader(a)
	defer input.close()
	if input.interactive() {
		// Ctrl-C is to end only one answer.
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		fmt.Fprintln(a.stderr, newRenderer(a.stderr).Faint("Ctrl-C stops an answer, and Ctrl-D or exit leaves."))
	}
	return converse(ctx, a, b, request, input)
}

func converse(ctx context.Context, a *app, b *backend, request consult.Request, input *lineReader) error {
	for {
		line, err := input.read(ctx)
		request.Query = strings.TrimSpace(line)
		switch {
		case errors.Is(err, io.EOF) || request.Query == "exit" || request.Query == "quit":
			return nil
		case err != nil:
			return err
		case request.Query == "":
			continue
		}
		turn, stop := signal.NotifyContext(ctx, os.Interrupt)
		result, err := a.consultAndPrint(turn, b, request)
		stop()
		switch {
		case err == nil:
			// The thread now holds where it branched, and with the history on its files too.
			request.BranchFrom = ""
			if result.Stored && b.settings.IncludeHistory.Value && b.settings.MaxHistoryEntries.Value > 0 {
				request.Files = nil
			}
		case !input.interactive() || result.Error == nil:
			return err
		case result.Error.Kind != fault.Cancelled:
			a.printError(result.Error)
		}
	}
}

func deleteCaches(a *app, b *backend, thread string) {
	if err := b.DeleteCaches(context.Background(), thread); err != nil {
		a.notes(err.Error())
	}
}
