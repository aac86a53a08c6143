package seeder

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
)

// console keeps data, messages and the progress line from writing over each other.
type console struct {
	quiet bool
	level slog.Level
	// live is set if standard error is a terminal, and screen if standard output is.
	live, screen bool
	// visible, if standard output is any terminal, is where data goes.
	visible io.Writer

	mu       sync.Mutex
	showing  bool
	midLine  bool
	notified map[string]bool
}

func newConsole() *console {
	capable := os.Getenv("TERM") != "dumb"
	c := &console{live: capable && term.IsTerminal(int(os.Stderr.Fd()))}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		c.screen, c.visible = capable, &visibleWriter{to: os.Stdout}
	}
	return c
}

func (c *console) colour() bool { return c.screen && os.Getenv("NO_COLOR") == "" }

// Write writes data to standard output. A terminal gets no control characters from it.
func (c *console) Write(data []byte) (int, error) {
	if c.visible != nil {
		return c.write(c.visible, data)
	}
	return c.write(os.Stdout, data)
}

// draw writes text whose control characters are all ours.
func (c *console) draw(text string) error {
	_, err := c.write(os.Stdout, []byte(text))
	return err
}

func (c *console) write(to io.Writer, data []byte) (int, error) {
	if c.screen && len(data) > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.erase()
		c.midLine = data[len(data)-1] != '\n'
	}
	n, err := to.Write(data)
	if err != nil {
		err = fmt.Errorf("%w: %w", cli.ErrOutputClosed, err)
	}
	return n, err
}

func (c *console) print(text string) error {
	_, err := c.Write([]byte(text))
	return err
}

func (c *console) erase() {
	if c.showing {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		c.showing = false
	}
}

// warn writes a message that matters even to those who asked for quiet.
func (c *console) warn(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	fmt.Fprintln(os.Stderr, cli.Plain(fmt.Sprintf(format, args...)))
}

func (c *console) say(format string, args ...any) {
	if !c.quiet {
		c.warn(format, args...)
	}
}

// notify warns once of each notice, whatever its numbers.
func (c *console) notify(notices []string) {
	for _, notice := range notices {
		key := strings.Join(strings.FieldsFunc(notice, func(r rune) bool { return r >= '0' && r <= '9' }), "")
		if c.notified == nil {
			c.notified = map[string]bool{}
		}
		if !c.notified[key] {
			c.notified[key] = true
			c.warn("%s", notice)
		}
	}
}

// progress shows a line until the next thing is written. An empty one only erases the last.
func (c *console) progress(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	if !c.live || c.quiet || c.midLine || line == "" {
		return
	}
	runes := []rune(cli.Plain(line))
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		runes = runes[:min(len(runes), width-1)]
	}
	fmt.Fprint(os.Stderr, string(runes))
	c.showing = true
}

// consoleHandler shows the log of the client and the embedded worker as plain messages.
type consoleHandler struct{ console *console }

func (h consoleHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.console.level
}
func (h consoleHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h consoleHandler) WithGroup(string) slog.Handler      { return h }

func (h consoleHandler) Handle(_ context.Context, record slog.Record) error {
	message := record.Message
	record.Attrs(func(a slog.Attr) bool {
		if a.Key == "error" {
			message += " (" + a.Value.String() + ")"
		} else if record.Level < slog.LevelInfo {
			message += " " + a.String()
		}
		return true
	})
	if record.Level >= slog.LevelWarn {
		h.console.warn("%s", message)
	} else {
		h.console.say("%s", message)
	}
	return nil
}
