package workercmd

import (
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/pflag"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/localhttp"
)

const off = "off"

// watchFlags say how an operator watches the worker.
type watchFlags struct {
	metrics             string
	profiles            bool
	logFormat, logLevel string
}

func (w *watchFlags) define(f *pflag.FlagSet) {
	f.StringVar(&w.metrics, "metrics", "127.0.0.1:0", "`[HOST:]PORT` of /metrics, /healthz and /readyz, or off; port 0 is any free one, which is logged")
	f.BoolVar(&w.profiles, "pprof", false, "also serve /debug/pprof/ there")
	f.StringVar(&w.logFormat, "log-format", "text", "`FORMAT` of the log: text or json")
	f.StringVar(&w.logLevel, "log-level", "info", "least `LEVEL` that is logged: debug, info, warn or error")
}

// listen returns nil if metrics are off.
func (w *watchFlags) listen() (net.Listener, error) {
	if w.metrics == off {
		if w.profiles {
			return nil, cli.Usagef("--pprof needs --metrics, which is off")
		}
		return nil, nil
	}
	address, err := localhttp.Address(w.metrics)
	if err != nil {
		return nil, cli.Usagef("--metrics: %w", err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics (%w): give --metrics another address, or off", err)
	}
	return listener, nil
}

func (w *watchFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(w.logLevel)) != nil {
		return nil, fmt.Errorf("--log-level is debug, info, warn or error, not %.40q", w.logLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level}); w.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, fmt.Errorf("--log-format is text or json, not %.40q", w.logFormat)
}
