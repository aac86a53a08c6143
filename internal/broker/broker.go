// Package broker keeps in NATS all that must last: tasks, results, large bodies, jobs, site
// settings, cookie jars and long pauses. docs/wire-format.md lists its streams and subjects.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Config says how to reach NATS.
type Config struct {
	// URL is one server, or several with commas between. It may hold a user and password.
	URL string
	// Credentials is the path of a .creds file.
	Credentials string
	Token       string
	// CA verifies the server, and Cert and Key identify the client. All are paths of PEM files.
	CA, Cert, Key string
	// InProcess, if set, is a server in this process, used in place of URL.
	InProcess nats.InProcessConnProvider

	// Namespace keeps fleets that share servers apart. It defaults to "fetchpoint".
	Namespace string
	// Replicas is the number of copies of each stream. It counts only for whoever connects first.
	Replicas int
	// Log hears of trouble that is being waited out. It defaults to slog.Default.
	Log *slog.Logger
}

// Broker is a connection to one fleet's streams.
type Broker struct {
	// Fleet is made up when the task stream is, and so identifies its sequence numbers.
	Fleet     string
	Namespace task.Namespace

	conn     *nats.Conn
	js       jetstream.JetStream
	log      *slog.Logger
	prefix   string // of stream names
	replicas int
	patience time.Duration
	// roundTrip is that of the idle link.
	roundTrip time.Duration

	// seenStreams has the streamKey of each job stream that was there when last used.
	seenStreams sync.Map

	warned  atomic.Int64
	denial  atomic.Pointer[denial]
	mu      sync.Mutex
	session context.Context // ends at the next reconnection
	renew   context.CancelFunc
}

// Forever is the patience of a worker.
const Forever = time.Duration(0)

// Connect dials NATS and makes the fleet's streams if they are not there. Later calls wait
// out a server that is away for up to patience.
func Connect(ctx context.Context, config Config, patience time.Duration) (*Broker, error) {
	namespace := cmp.Or(config.Namespace, string(task.DefaultNamespace))
	if !task.ValidName(namespace) || namespace != strings.ToLower(namespace) {
		return nil, fmt.Errorf("a namespace is %s, in lower case", task.NameRule)
	}
	b := &Broker{
		Namespace: task.Namespace(namespace), prefix: strings.ToUpper(namespace) + "_",
		log: cmp.Or(config.Log, slog.Default()), replicas: max(config.Replicas, 1), patience: 20 * time.Second,
	}
	b.session, b.renew = context.WithCancel(context.Background())
	b.denial.Store(newDenial())
	var err error
	if b.conn, err = nats.Connect(config.URL, b.options(config)...); err != nil {
		return nil, explainDial(config.URL, err)
	}
	b.roundTrip, _ = b.conn.RTT() // a broken connection shows next
	if b.js, err = jetstream.New(b.conn); err == nil {
		err = b.provision(ctx)
	}
	if err != nil {
		b.conn.Close()
		return nil, err
	}
	b.patience = patience
	return b, nil
}

func (b *Broker) options(config Config) []nats.Option {
	options := []nats.Option{
		nats.Name("fetchpoint"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(4), nats.FlusherTimeout(10 * time.Second),
		nats.IgnoreAuthErrorAbort(), nats.NoCallbacksAfterClientClose(),
		// Nothing waits in a buffer, to be stored long after its sender has given up.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				b.denial.Swap(newDenial()).cancel(err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.renew()
			b.session, b.renew = context.WithCancel(context.Background())
		}),
	}
	for _, optional := range []struct {
		set    bool
		option func() nats.Option
	}{
		{config.Credentials != "", func() nats.Option { return nats.UserCredentials(config.Credentials) }},
		{config.Token != "", func() nats.Option { return nats.Token(config.Token) }},
		{config.CA != "", func() nats.Option { return nats.RootCAs(config.CA) }},
		{config.Cert != "", func() nats.Option { return nats.ClientCert(config.Cert, config.Key) }},
		{config.InProcess != nil, func() nats.Option { return nats.InProcessServer(config.InProcess) }},
	} {
		if optional.set {
			options = append(options, optional.option())
		}
	}
	return options
}

func explainDial(urls string, err error) error {
	var servers []string
	for server := range strings.SplitSeq(cmp.Or(urls, nats.DefaultURL), ",") {
		servers = append(servers, server[strings.LastIndex(server, "@")+1:])
	}
	where := strings.Join(servers, ", ")
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return fmt.Errorf("NATS at %s refused the credentials: check the user and password, token or credentials file", where)
	case strings.HasPrefix(err.Error(), "parse "): // quotes the URL, password and all
		return fmt.Errorf("%s is not a NATS URL, such as nats://127.0.0.1:4222", where)
	}
	return fmt.Errorf("cannot reach NATS at %s (%w): check the address, or start one with `nats-server --jetstream`", where, err)
}

// UntilReconnect returns a context that also ends when the connection has been replaced.
func (b *Broker) UntilReconnect(ctx context.Context) (context.Context, context.CancelFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(b.session, cancel)
	return ctx, func() { stop(); cancel() }
}

// Connected reports whether NATS is in reach.
func (b *Broker) Connected() bool { return b.conn.IsConnected() }

// Close drops the connection.
func (b *Broker) Close() {
	if b.Connected() {
		_ = b.conn.FlushTimeout(time.Second) // acknowledgements and farewells; losing them is safe
	}
	b.conn.Close()
}

// subject joins tokens under the namespace.
func (b *Broker) subject(tokens ...string) string {
	return string(b.Namespace) + "." + strings.Join(tokens, ".")
}

// MaxMessage is the most bytes in one message, leaving room for its headers.
func (b *Broker) MaxMessage() int { return int(min(b.conn.MaxPayload(), 1<<20)) - 2048 }
