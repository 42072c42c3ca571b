package cli

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

const authTimeout = 20 * time.Second

// plainKey matches any key that needs no quoting in a header or a .env file, since a gateway's may have any form.
var plainKey = regexp.MustCompile(`^[\w.~+/=:-]+$`)

func newAuthCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "auth",
		Short: "Check a Gemini API key and store it",
		Long: "Ask for a Gemini API key, or read it from piped input. The key is tried on the list of models, " +
			"which is free, and stored in ~/.gemini/.env, where the Gemini CLI finds it too.",
		RunE: func(cmd *cobra.Command, args []string) error {
			// An argument is not quoted in the error, since it may be the key.
			if len(args) > 0 || a.demo {
				return usageError(cmd, "auth takes neither an argument nor --demo: type the key when asked, or pipe it")
			}
			return runAuth(cmd.Context())
		},
	}
}

func runAuth(ctx context.Context) error {
	key, err := readKey(ctx)
	if err != nil {
		return err
	}
	if key = strings.TrimSpace(key); !plainKey.MatchString(key) {
		return fault.Invalid("give only the key, with no quotes or spaces; get one at "+gemini.KeyPage,
			"that is not an API key, so nothing was stored")
	}
	ctx, cancel := context.WithTimeout(ctx, authTimeout)
	defer cancel()
	if _, err := gemini.ListModels(ctx, os.Environ(), key); err != nil {
		failure := fault.From(err)
		failure.Message = "nothing was stored: " + strings.ReplaceAll(failure.Message, key, "[the key]")
		failure.Hint = "check the key at " + gemini.KeyPage + ", and any proxy or GOOGLE_GEMINI_BASE_URL"
		return failure
	}
	path, err := gemini.StoreKey(os.Environ(), key)
	if err != nil {
		return fault.Wrap(fault.BadSettings, err, "nothing was stored; fix that, or export GEMINI_API_KEY")
	}
	printLabelled(os.Stdout, "", "The key works, and is stored in "+path)
	// An error here means that another sign-in is selected but incomplete, which the first case covers.
	switch used, _ := gemini.FindRoute(os.Environ()); {
	case used.Kind != gemini.KindAPIKey:
		note("another sign-in outranks the key: unset any variable that chooses one, such as " +
			"GOOGLE_GENAI_USE_VERTEXAI; and " + gemini.SelectKeyHint)
	case used.APIKey != key:
		note("GEMINI_API_KEY in the environment outranks the stored key: unset it")
	}
	return nil
}

// readKey reads the key from a pipe, or from the terminal without echo.
func readKey(ctx context.Context) (string, error) {
	keyboard := int(os.Stdin.Fd())
	state, err := term.GetState(keyboard)
	if err != nil {
		return readStdin(ctx, 1<<20, true)
	}
	// ReadPassword cannot restore the echo itself after Ctrl-C.
	defer func() { _ = term.Restore(keyboard, state) }()
	// The echo is turned off before the prompt shows, so that even the quickest paste is hidden. The line mode
	// stays on, because ReadPassword would otherwise miss an Enter that is typed before it starts.
	hideTyping(os.Stdin, true)
	fmt.Fprint(os.Stderr, "Get a key at "+gemini.KeyPage+"\nPaste it here (it will not show): ")
	defer fmt.Fprintln(os.Stderr)
	key, err := llm.Await(ctx, func() ([]byte, error) { return term.ReadPassword(keyboard) })
	return string(key), err
}
