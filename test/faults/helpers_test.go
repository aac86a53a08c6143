package faults

import (
	"flag"
	"log/slog"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// These tests mostly wait, so by default more of them run at once than there may be cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, urls string) *broker.Broker {
	t.Helper()
	b, err := broker.Connect(t.Context(), broker.Config{URL: urls, Log: slog.New(slog.DiscardHandler)}, broker.Forever)
	must(t, err)
	t.Cleanup(b.Close)
	return b
}

func fromLibrary(line string) bool {
	return strings.HasPrefix(line, "redis: ") || strings.HasPrefix(line, "nats: ")
}

// checkOwnLog asserts that a worker has written nothing but its own log records.
func checkOwnLog(t *testing.T, worker *testenv.Process) {
	t.Helper()
	for line := range strings.Lines(worker.Stderr.String()) {
		if fromLibrary(line) || strings.Contains(line, "DATA RACE") {
			t.Errorf("a worker wrote: %s", line)
			return
		}
	}
}
