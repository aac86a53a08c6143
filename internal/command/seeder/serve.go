package seeder

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fetchpoint/fetchpoint/internal/command/api"
	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/embedded"
	"github.com/fetchpoint/fetchpoint/internal/command/localhttp"
	"github.com/fetchpoint/fetchpoint/internal/command/ui"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

const tokenVariable = "FETCHPOINT_API_TOKEN"

// serving is one run of the serve command.
type serving struct {
	*seeder
	engine                        engine
	listen, tokensFile, cert, key string

	config api.Config
	// link follows the address in what is printed.
	link string
	tls  *tls.Config
}

func (s *seeder) serveCommand() *cobra.Command {
	v := &serving{seeder: s}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the console",
		Long: `Serve the HTTP API and the console, until interrupted: for a fleet if --nats is given, and otherwise all in this process.

Each call needs the token in ` + tokenVariable + `. Without that, one is made, and printed in a link that signs the console in.`,
		Example: `  seeder serve --data jobs
  ` + tokenVariable + `=$(cat token) seeder serve --nats nats://127.0.0.1:4222 --listen 0.0.0.0:8420`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return v.run(cmd) },
	}
	cmd.Flags().StringVar(&v.listen, "listen", "127.0.0.1:8420", "`[HOST:]PORT` to serve at; port 0 is any free one")
	cli.WithVariables(cmd.Flags(), func(f *pflag.FlagSet) {
		f.StringVar(&v.tokensFile, "api-tokens", "", "YAML `FILE` of further tokens, which can be read-only or limited to some jobs")
		f.StringVar(&v.cert, "tls-cert", "", "PEM `FILE` of a certificate, to serve HTTPS")
		f.StringVar(&v.key, "tls-key", "", "PEM `FILE` of that certificate's key")
	})
	v.engine.define(cmd, s.base)
	return cmd
}

func (v *serving) run(cmd *cobra.Command) (err error) {
	if v.listen, err = localhttp.Address(v.listen); err != nil {
		return cli.Usage(err)
	}
	if err := cmp.Or(v.checkFlags(cmd), cli.Usage(v.readTokens()), cli.Usage(v.readCertificate())); err != nil {
		return err
	}
	v.config.Fleet, v.config.Defaults = v.nats.Namespace, fetcher.DefaultSettings()
	if v.nats.URL != "" {
		if err := v.engine.refuseFlags(cmd); err != nil {
			return err
		}
		cli.RelaxCollector(cli.SeederMemory)
		return v.connected(func(ctx context.Context, c *client.Client, _ []string) error { return v.serve(ctx, c) })(cmd, nil)
	}
	if err := v.engine.readSites(cmd, ""); err != nil {
		return err
	}
	v.engine.worker.Embedded = &worker.Embedded{StoredSites: true}
	v.config.Defaults, v.config.Sites = embedded.Defaults(), v.engine.worker.Sites
	dir, mode, end := v.data, embedded.Durable, (*embedded.Server).Stop
	if dir == "" {
		dir, mode, end = embedded.ScratchFolder(), embedded.Serving, (*embedded.Server).Discard
		v.console.say("jobs last only while this runs; --data DIR keeps them")
	}
	server, err := embedded.Start(dir, mode)
	if err != nil {
		return err
	}
	return errors.Join(v.engine.run(cmd.Context(), server, v.nats, v.serve), end(server))
}

func (v *serving) readTokens() error {
	tokens, token := api.Tokens{}, strings.TrimSpace(os.Getenv(tokenVariable))
	if token == "" {
		token = rand.Text()
		v.link = "#token=" + token
	} else if api.Weak(token) {
		v.console.warn("%s is short enough to be guessed", tokenVariable)
	}
	v.config.Authorize = tokens.Authorize
	if err := tokens.Add(token, api.Grant{}); err != nil {
		return fmt.Errorf("%s: %w", tokenVariable, err)
	} else if v.tokensFile == "" {
		return nil
	}
	file, err := os.Open(v.tokensFile)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := tokens.Read(file); err != nil {
		return fmt.Errorf("%s: %w", v.tokensFile, err)
	}
	return nil
}

func (v *serving) readCertificate() error {
	if v.cert == "" && v.key == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(v.cert, v.key)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	v.tls = &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}
	return nil
}

func (v *serving) serve(ctx context.Context, c *client.Client) error {
	listener, err := net.Listen("tcp", v.listen)
	if err != nil {
		return fmt.Errorf("cannot serve (%w): give --listen another address", err)
	}
	defer listener.Close()
	scheme := "http"
	if v.tls != nil {
		listener, scheme = tls.NewListener(listener, v.tls), "https"
	}
	if err := v.console.print(fmt.Sprintf("%s://%s/%s\n", scheme, listener.Addr(), v.link)); err != nil {
		return err
	}
	v.config.Client = c
	if err := localhttp.ServeAnyHost(ctx, listener, ui.Console(api.New(v.config))); err != nil {
		return err
	}
	if cause := context.Cause(ctx); !errors.Is(cause, cli.ErrInterrupted) { // the embedded worker or its disk has failed
		return cause
	}
	return nil
}
