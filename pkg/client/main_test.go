package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// The examples run against this fleet, and fetch from this site.
var (
	fleet client.Config
	shop  string
)

func TestMain(m *testing.M) {
	if err := runWithFleet(m); err != nil {
		log.Fatal(err)
	}
	if err := goleak.Find(); err != nil {
		log.Fatal(err)
	}
}

func runWithFleet(m *testing.M) error {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "All about ", r.URL.Path[1:])
	}))
	defer site.Close()
	dir, err := os.MkdirTemp("", "client")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := embedded.Start(dir, embedded.Scratch)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	w, err := server.NewWorker(ctx, worker.Config{AllowNets: []string{"loopback"}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	fleet, shop = client.Config{InProcess: server}, site.URL
	m.Run()
	stop()
	return errors.Join(<-stopped, server.Stop())
}

func TestTheClientPullsInNoServerEngineOrBrowser(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(imports), "nats-io/nats.go") {
		t.Fatalf("go list: %v\n%s", err, imports)
	}
	for _, heavy := range []string{"nats-server", "redis", "quickjs", "chromedp", "pkg/worker", "pkg/fetcher"} {
		if strings.Contains(string(imports), heavy) {
			t.Errorf("the client imports %s", heavy)
		}
	}
}
