package workercmd

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/localhttp"
	"github.com/fetchpoint/fetchpoint/internal/command/monitor"
)

// healthCommand is the health check of an image that has no shell or curl.
func healthCommand() *cobra.Command {
	var metrics string
	cmd := &cobra.Command{
		Use:     "health",
		Short:   "Exit with 0 if a running worker is ready, and otherwise say why not",
		Example: "  worker health --metrics 9420",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return askReady(metrics) },
	}
	cli.WithVariables(cmd.Flags(), func(f *pflag.FlagSet) {
		f.StringVar(&metrics, "metrics", "", "`[HOST:]PORT` that the worker was given")
	})
	return cmd
}

func askReady(metrics string) error {
	address, err := localhttp.Address(metrics)
	host, port, _ := net.SplitHostPort(address)
	if err != nil || port == "0" {
		return cli.Usagef("give --metrics the port on which the worker serves its metrics")
	}
	if net.ParseIP(host).IsUnspecified() {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	client := http.Client{Transport: new(http.Transport), Timeout: 4 * time.Second} // through no proxy
	response, err := client.Get("http://" + address + monitor.ReadyPath)
	if err != nil {
		return fmt.Errorf("no worker answers: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(response.Body, 500))
		return fmt.Errorf("not ready: %s", why)
	}
	return nil
}
