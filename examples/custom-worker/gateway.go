package main

import (
	"context"
	"log/slog"
	"net/url"
	"os"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
)

// gateway is a proxy Provider for a service that picks the exit address by the user's name, here the job's.
type gateway struct{}

func (gateway) Lend(_ context.Context, r proxy.Request) (*url.URL, error) {
	address, err := proxy.Parse(os.Getenv("GATEWAY_URL"))
	if err == nil {
		address.User = url.UserPassword(r.Task.Job, os.Getenv("GATEWAY_PASSWORD"))
	}
	return address, err
}

func (gateway) Return(r proxy.Request, _ *url.URL, outcome proxy.Outcome) {
	if outcome == proxy.Failed {
		slog.Warn("the gateway failed", "site", r.Site.Name)
	}
}
