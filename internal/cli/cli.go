// Package cli is the command line, and the only place where the other packages
// are put together. Call [Main].
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/standin"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitFindings    = 3
	exitInterrupted = 130
)

// An app is what every command shares: the version, the global flags and --json.
type app struct {
	version string

	projectRoot, configFile string
	demo, json              bool
	// asking is true while the command may be about to ask a different provider than the last answer's. If the
	// command then fails, Main calls forgetLastAnswer.
	asking bool
	// demoAPI gives the scripted answers of --demo.
	demoAPI *standin.Server
}

// An exitError ends the program with a code and no message: the command has printed its own.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs the command line and returns its exit code. An empty version is
// taken from the build information.
func Main(version string) int {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}

	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Catching SIGPIPE turns a closed stdout into a write error, so that temporary folders are still removed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := &app{version: version}
	root := newRootCommand(a)
	// Any error before the arguments are parsed is a usage error.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		if parsed = err == nil; parsed && a.demo {
			// The stand-in is never closed: it holds only a loopback port, and ends with the process.
			a.demoAPI, err = standin.Start(standin.Demo)
		}
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil || parsed:
	case cmd == root && strings.Contains(os.Args[1], " "):
		err = fault.Invalid("put ask before a question", "%v", err)
	default:
		err = usageError(cmd, "%v", err)
	}
	if err != nil && a.asking && !closedPipe(err) {
		b := a.open(openOptions{quiet: true})
		b.forgetLastAnswer(ctx, cmd.Flag("model").Value.String())
		b.Close()
	}
	if err != nil && len(interrupted) > 0 {
		return dieOfInterrupt()
	}
	return exit(err)
}

// dieOfInterrupt ends the process with SIGINT, because a shell's loop stops for the signal but not for an exit code.
func dieOfInterrupt() int {
	signal.Reset(os.Interrupt)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(os.Interrupt) == nil {
		time.Sleep(time.Second)
	}
	return exitInterrupted
}

// usageError reports a wrong use of cmd, and points to its help.
func usageError(cmd *cobra.Command, format string, args ...any) error {
	return fault.Invalid("see `"+cmd.CommandPath()+" --help`", format, args...)
}

// exit prints the error that ends the program, and chooses the exit code.
func exit(err error) int {
	code, quiet := errors.AsType[exitError](err)
	switch {
	case err == nil:
		return 0
	case quiet:
		return int(code)
	case closedPipe(err):
		return exitFailed
	}
	failure := fault.From(err)
	printError(failure)
	if failure.Kind == fault.InvalidArgument {
		return exitUsage
	}
	return exitFailed
}

// closedPipe reports whether all that went wrong is that the reader of stdout left, as head does.
func closedPipe(err error) bool {
	write, ok := err.(*os.PathError) //nolint:errorlint // A wrapped error has more to say, so it must be printed.
	return ok && readerLeft(write)
}
