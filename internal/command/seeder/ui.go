package seeder

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/api"
	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/localhttp"
	"github.com/fetchpoint/fetchpoint/internal/command/ui"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

func (s *seeder) uiCommand() *cobra.Command {
	var listen string
	var localOnly bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the console, read-only and without results",
		Long: `Serve a read-only page of what ` + "`seeder status`" + ` shows, until interrupted.

The page has no login, and shows URLs that failed. Before you let other machines reach it, put a proxy that has one in front.`,
		Example: `  seeder ui
  seeder ui --job prices --listen 9000`,
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) (err error) {
			listen, err = localhttp.Address(listen)
			return cli.Usage(err)
		},
		RunE: s.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			listener, err := net.Listen("tcp", listen)
			if err != nil {
				return fmt.Errorf("cannot serve the page (%w): give --listen another address", err)
			}
			defer listener.Close()
			if err := s.console.print(fmt.Sprintf("http://%s/\n", listener.Addr())); err != nil {
				return err
			}
			status := func(ctx context.Context) (*client.Status, error) { return c.Status(ctx, s.job) }
			grant := &api.Grant{ReadOnly: true, StatusOnly: true}
			if s.job != "" {
				grant.Jobs = []string{s.job}
			}
			view := api.New(api.Config{Client: c, Fleet: s.nats.Namespace, Authorize: func(*http.Request) *api.Grant { return grant }})
			page := ui.ReadOnly(view, s.nats.Namespace, status)
			if localOnly {
				page = localhttp.RefuseForeignHosts(page)
			}
			return localhttp.Serve(ctx, listener, page)
		}),
	}
	s.jobFlag(cmd, false, "show only this `JOB`")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8420", "`[HOST:]PORT` of the page; port 0 is any free one")
	cmd.Flags().BoolVar(&localOnly, "local-only", false, "answer only requests for localhost, as on loopback: for a container whose port is published there")
	return cmd
}
