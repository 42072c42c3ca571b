// Package cli is the command line, and the only place where the other packages
// are put together. Call [Main].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitFindings    = 3
	exitInterrupted = 130
)

// startTime is longer than the program takes to start. After it, the memory of starting is given back.
const startTime = 200 * time.Millisecond

// An app is what every command shares: the streams and the global flags.
type app struct {
	stdin          *os.File
	stdout, stderr io.Writer
	version        string

	projectRoot, configFile string
	demo                    bool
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
	time.AfterFunc(startTime, debug.FreeOSMemory)
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed stdout is to be an error, after which the temporary folders are still removed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, version: version}
	root := newRootCommand(a)
	understood := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !understood {
		err = usageError(cmd, "%v", err)
		if cmd == root && len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") && strings.Contains(os.Args[1], " ") {
			err = fault.Invalid("put ask before a question", "%v", err)
		}
	}
	if err != nil && len(interrupted) > 0 {
		return dieOfInterrupt()
	}
	return a.exit(err)
}

// dieOfInterrupt ends as Ctrl-C would have, since only that stops a shell's loop.
func dieOfInterrupt() int {
	signal.Reset(os.Interrupt)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(os.Interrupt) == nil {
		time.Sleep(time.Second)
	}
	return exitInterrupted
}

// usageError is a wrong use of cmd.
func usageError(cmd *cobra.Command, format string, args ...any) error {
	return fault.Invalid("see `"+cmd.CommandPath()+" --help`", format, args...)
}

// exit prints the error that ends the program, and chooses the exit code.
func (a *app) exit(err error) int {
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
	a.printError(failure)
	if failure.Kind == fault.InvalidArgument {
		return exitUsage
	}
	return exitFailed
}

// closedPipe reports whether all that went wrong is that the reader of stdout left, as head does.
func closedPipe(err error) bool {
	write, ok := err.(*os.PathError) //nolint:errorlint // A wrapped one has more to say.
	return ok && readerLeft(write)
}
