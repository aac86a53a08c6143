// Package seedercmd is the seeder's command line, for the stock seeder and for one with your own plugins.
package seedercmd

import (
	"os"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/seeder"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// Main runs the seeder, and exits. config is for the worker of an embedded fetch or serve,
// and holds what flags cannot give, such as Points, Downloaders and ProxyProviders.
func Main(config worker.Config) { os.Exit(cli.Run(seeder.Command(config))) }
