// Package cli has what the seeder's and the worker's command lines share.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/base/version"
)

// The exit statuses.
const (
	ExitDone         = 0
	ExitUnfinished   = 1
	ExitUsage        = 2
	ExitUnsuccessful = 3
)

// ErrUnsuccessful ends a command that finished, but some of whose results are no success.
var ErrUnsuccessful = errors.New("some results are neither ok nor not_modified")

// ErrInterrupted is the cause of a command's context after the first signal.
var ErrInterrupted = errors.New("interrupted")

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage marks an error as one of usage or settings. It passes nil through.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// IsUsage reports whether an error is one of usage or settings.
func IsUsage(err error) bool {
	_, is := errors.AsType[usageError](err)
	return is
}

// Usagef makes an error of usage or settings.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

type impatienceKey struct{}

// Impatient returns a channel that is closed by the second signal. The third ends the process.
func Impatient(ctx context.Context) <-chan struct{} {
	second, _ := ctx.Value(impatienceKey{}).(chan struct{})
	return second
}

// Run runs a program's command, and returns its exit status.
func Run(root *cobra.Command) int {
	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	signals, second := make(chan os.Signal, 3), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed pipe is then an error, and we can clean up
	go func() {
		<-signals
		interrupt(ErrInterrupted)
		<-signals
		close(second)
		signal.Reset(os.Interrupt, syscall.SIGTERM)
	}()

	started := false
	root.Version, root.SilenceErrors, root.SilenceUsage = version.String(), true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		started = true
		return applyEnvironment(cmd.Flags())
	}
	cmd, err := root.ExecuteContextC(context.WithValue(ctx, impatienceKey{}, second))
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE) && errors.Is(err, ErrOutputClosed):
		return ExitDone
	case errors.Is(err, ErrUnsuccessful):
		return ExitUnsuccessful
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), Plain(strings.TrimSpace(line)))
	}
	if !started {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
	}
	if IsUsage(err) || !started {
		return ExitUsage
	}
	return ExitUnfinished
}

// ErrOutputClosed marks a failed write to standard output. If its reader has gone, as `head` does, the program ends quietly.
var ErrOutputClosed = errors.New("cannot write to standard output")

// Steers reports whether a terminal would act on a character, and not show it.
func Steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Plain makes text from users or the web safe for a terminal.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if Steers(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
