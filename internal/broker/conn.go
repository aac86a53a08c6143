package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// conn is the connection to one fleet's streams that the parts of a Broker share.
type conn struct {
	fleetID   string
	namespace task.Namespace

	nc           *nats.Conn
	jet          jetstream.JetStream
	log          *slog.Logger
	prefix       string // of stream names
	retryTimeout time.Duration
	isWorker     bool
	// roundTrip is the time that a ping took before the link was in use.
	roundTrip time.Duration

	// copies is how many replicas each stream has.
	copies atomic.Int64
	// These are zero until the server has refused a batch, or a stream of some size.
	learntBatchLimit, refusedBytes atomic.Int64
	// otherMessages counts what the task stream holds besides parcels.
	otherMessages atomic.Pointer[timedCount]
	groups        groupCommits
	replies       *replies
	timeouts      sharedTimeouts

	// seenStreams has the streamKey of each job stream that was there when last used.
	seenStreams sync.Map

	// warned is when warn last logged, in Unix seconds.
	warned atomic.Int64
	// polling warns of the first poll.
	polling sync.Once
	denial  atomic.Pointer[denial]

	// mayNotList is set once this user has been refused a list of streams.
	mayNotList atomic.Bool

	// life ends at close, which then waits for watches.
	life    context.Context
	end     context.CancelFunc
	watches sync.WaitGroup

	mu sync.Mutex
	// session ends at the next reconnection, with a call to endSession.
	session    context.Context
	endSession context.CancelFunc
}

func dial(ctx context.Context, config Config, retryTimeout time.Duration) (*conn, error) {
	namespace := cmp.Or(config.Namespace, string(task.DefaultNamespace))
	if !task.ValidName(namespace) || namespace != strings.ToLower(namespace) {
		return nil, fmt.Errorf("a namespace is %s, in lower case", task.NameRule)
	}
	if config.Replicas < 0 || config.Replicas > 5 {
		return nil, errors.New("NATS keeps from 1 to 5 copies of a stream")
	}
	c := &conn{
		namespace: task.Namespace(namespace), prefix: strings.ToUpper(namespace) + "_",
		log: cmp.Or(config.Log, slog.Default()), retryTimeout: 20 * time.Second, isWorker: retryTimeout == Forever,
		groups: groupCommits{waiting: map[string][]*groupedWrite{}}, timeouts: sharedTimeouts{newest: map[<-chan struct{}]*sharedTimeout{}},
	}
	c.session, c.endSession = context.WithCancel(context.Background())
	c.life, c.end = context.WithCancel(context.Background())
	c.denial.Store(newDenial())
	var err error
	if c.nc, err = nats.Connect(config.URL, c.options(config)...); err != nil {
		return nil, explainDial(config.URL, err)
	}
	c.roundTrip = quickestPing(c.nc)
	if c.jet, err = jetstream.New(c.nc, jetstream.WithDefaultTimeout(longestAttempt)); err == nil {
		err = checkServerVersion(c.nc.ConnectedServerVersion())
	}
	if err == nil {
		c.replies, err = listenForReplies(c.nc)
	}
	if err == nil {
		err = c.provision(ctx, config.Replicas)
	}
	if err != nil {
		c.nc.Close()
		return nil, err
	}
	if c.retryTimeout = retryTimeout; retryTimeout == Forever && config.Replicas == 0 {
		c.warnOfOneCopy()
	}
	c.chooseWrites()
	return c, nil
}

// chooseWrites settles whether this connection's writes go in groups. Only a worker makes enough of them to
// matter. Replicated streams always take groups, since the server stages those in memory.
func (c *conn) chooseWrites() {
	c.groups.quickWrites.Store(false)
	if c.isWorker && c.replicas() == 1 {
		c.inBackground(context.Background(), c.probeWrites)
	}
}

func quickestPing(nc *nats.Conn) time.Duration {
	var pings [3]time.Duration
	for i := range pings {
		pings[i], _ = nc.RTT() // a broken connection shows next
	}
	return slices.Min(pings[:])
}

func (c *conn) close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.watches.Wait()
	if c.nc.IsConnected() {
		_ = c.nc.FlushTimeout(time.Second) // acknowledgements and a worker's last announcement; losing them is safe
	}
	c.nc.Close()
}

// inBackground runs watch until ctx ends or the connection is closed.
func (c *conn) inBackground(ctx context.Context, watch func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return
	}
	c.watches.Go(func() {
		ctx, cancel := clock.WithEither(ctx, clock.System, c.life)
		defer cancel()
		watch(ctx)
	})
}

func (c *conn) options(config Config) []nats.Option {
	options := []nats.Option{
		nats.Name("fetchpoint"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(4), nats.SetCustomDialer(gatheringDialer{}),
		nats.IgnoreAuthErrorAbort(), nats.NoCallbacksAfterClientClose(),
		// Nothing waits in a buffer, to be stored long after its sender has given up.
		nats.ReconnectBufSize(-1),
		nats.SyncQueueLen(2 * batchMessages), // the default takes half a megabyte for each wait
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				c.denial.Swap(newDenial()).cancel(err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) {
			c.chooseWrites()
			c.mu.Lock()
			defer c.mu.Unlock()
			c.endSession()
			c.session, c.endSession = context.WithCancel(context.Background())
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
		{config.InProcess != nil, func() nats.Option { return nats.InProcessServer(gatheringDialer{config.InProcess}) }},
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
	return fmt.Errorf("cannot reach NATS at %s (%w): check the address, or start one with `nats-server -c deployments/nats/server.conf --store_dir nats-data`", where, err)
}

// untilReconnect returns a context that also ends when the connection has been replaced.
func (c *conn) untilReconnect(ctx context.Context) (context.Context, context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.session, cancel)
	return ctx, func() { stop(); cancel() }
}

// subject joins tokens under the namespace.
func (c *conn) subject(tokens ...string) string {
	return string(c.namespace) + "." + strings.Join(tokens, ".")
}

// maxMessage is the most bytes in one message, leaving room for its headers.
func (c *conn) maxMessage() int { return int(min(c.nc.MaxPayload(), 1<<20)) - 2048 }
