package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/task"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

func TestAWorkerLeavesNoGoroutine(t *testing.T) {
	servers := testenv.StartFleet(t)
	web := testenv.StartWeb(t, 2, func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "seen", Value: r.URL.Path})
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<a href=/1><a href=/2>`)
	})
	config := worker.Config{
		NATS: worker.NATS{URL: servers.NATS.URL()}, Redis: worker.Redis{URL: servers.Redis.URL()},
		AllowNets: []string{"loopback"}, Log: slog.New(slog.DiscardHandler),
	}
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	unreachable := config
	unreachable.Redis.URL = "redis://" + testenv.Address(testenv.FreePort(t))
	if _, err := worker.New(t.Context(), unreachable); err == nil {
		t.Fatal("a worker started without Redis")
	}

	w, err := worker.New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	c, err := client.Connect(ctx, config.NATS)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	results, tasks := 0, client.Tasks(task.Task{URL: web.Origins[0], Crawl: &task.Crawl{Depth: 1}}, task.Task{URL: web.Origins[1], Method: http.MethodPost})
	_, err = c.Fetch(ctx, "j", tasks, client.AddOptions{}, client.ReadOptions{}, func(*task.FetchResult) error {
		results++
		return nil
	})
	stop()
	if err := errors.Join(err, <-ended); err != nil || results != 4 || w.Stats().Results != 4 {
		t.Errorf("read %d results of the worker's %d, error %v", results, w.Stats().Results, err)
	}
}

func TestAMistakeInTheConfigIsToldApart(t *testing.T) {
	for _, config := range []worker.Config{
		{Fetches: -1}, {Lease: time.Millisecond}, {AllowNets: []string{"nearby"}},
		{Points: map[string]plugins.Factory{plugins.Login: nil}},
	} {
		config.NATS.URL = "nats://" + testenv.Address(testenv.FreePort(t))
		_, err := worker.New(t.Context(), config)
		if _, isMistake := errors.AsType[worker.ConfigError](err); !isMistake {
			t.Errorf("%+v: %v", config, err)
		}
	}
}
