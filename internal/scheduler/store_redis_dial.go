package scheduler

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const redisTimeout = 2 * time.Second

// redisServer finds the one server that holds a fleet's keys.
type redisServer interface {
	master(ctx context.Context) (*redis.Client, error)
	// failed hears that a call has, perhaps because the keys have moved.
	failed(ctx context.Context)
	Close() error
}

// oneServer is a single server, or the master that Sentinels name.
type oneServer struct{ *redis.Client }

func (s oneServer) master(context.Context) (*redis.Client, error) { return s.Client, nil }
func (oneServer) failed(context.Context)                          {}

// cluster is a Redis Cluster. A fleet's keys share a hash tag, so one node has them all.
type cluster struct {
	*redis.ClusterClient
	key string
}

func (c cluster) master(ctx context.Context) (*redis.Client, error) {
	return c.MasterForKey(ctx, c.key)
}
func (c cluster) failed(ctx context.Context) { c.ReloadState(ctx) }

type connectHook = func(context.Context, *redis.Conn) error

// dialRedis returns the server for key. No client repeats a request: the scheduler does, under the same number.
func dialRedis(ctx context.Context, config RedisConfig, key string, onConnect connectHook) (redisServer, error) {
	silenceGoRedis()
	address := config.URL
	if !strings.Contains(address, "://") {
		address = "redis://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the Redis URL is not valid; write it as redis://user:password@host:6379/0, with odd characters percent-encoded")
	}
	if parsed.Query().Has("master_name") {
		return dialSentinels(ctx, address, config, onConnect)
	}
	o, err := redis.ParseURL(address)
	if err == nil {
		err = addCertificates(o.TLSConfig, config)
	}
	if err != nil {
		return nil, err
	}
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = -1, 1, true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = redisTimeout, redisTimeout, redisTimeout
	switch mode, err := askMode(ctx, *o); {
	case err != nil:
		return nil, explainDial(config.URL, err)
	case mode == "sentinel":
		return nil, explainDial(config.URL, errors.New("this is a Sentinel: add ?master_name=NAME to the URL"))
	case mode == "cluster":
		return cluster{key: key, ClusterClient: redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: []string{o.Addr}, Username: o.Username, Password: o.Password, Dialer: nodeDialer(o.TLSConfig), OnConnect: onConnect,
			MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true, ReadTimeout: redisTimeout, WriteTimeout: redisTimeout,
		})}, nil
	}
	o.OnConnect = onConnect
	return oneServer{redis.NewClient(o)}, nil
}

// dialSentinels gives the URL's user to the master, and to the Sentinels too unless they have no password.
func dialSentinels(ctx context.Context, address string, config RedisConfig, onConnect connectHook) (redisServer, error) {
	o, err := redis.ParseFailoverURL(address)
	if err == nil {
		err = addCertificates(o.TLSConfig, config)
	}
	if err != nil {
		return nil, err
	}
	o.MaxRetries, o.DialerRetries, o.OnConnect, o.ContextTimeoutEnabled = -1, 1, onConnect, true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.Dialer = redisTimeout, redisTimeout, redisTimeout, nodeDialer(o.TLSConfig)
	if o.Password == "" && o.SentinelPassword != "" {
		o.Username, o.Password = cmp.Or(o.Username, o.SentinelUsername), o.SentinelPassword
		if o.SentinelUsername != "" && isOpen(ctx, o.Dialer, o.SentinelAddrs) {
			o.SentinelUsername, o.SentinelPassword = "", ""
		}
	}
	return oneServer{redis.NewFailoverClient(o)}, nil
}

// isOpen reports whether the first of some servers to answer takes commands without a password.
func isOpen(ctx context.Context, dial dialFunc, addresses []string) bool {
	for _, address := range addresses {
		if answer, err := ping(ctx, dial, "tcp", address); err == nil {
			return answer == "+PONG"
		}
	}
	return false
}

func askMode(ctx context.Context, o redis.Options) (string, error) {
	client := redis.NewClient(&o)
	defer client.Close()
	info, err := client.InfoMap(ctx, "server").Result()
	if err != nil {
		// In protected mode Redis gives its reason and hangs up, and go-redis reports only the latter.
		if answer, _ := ping(ctx, nodeDialer(o.TLSConfig), o.Network, o.Addr); strings.HasPrefix(answer, "-DENIED") {
			return "", errors.New(answer[1:])
		}
	}
	return modeOf(info), err
}

// ping returns the first line of the answer to a PING without credentials.
func ping(ctx context.Context, dial dialFunc, network, address string) (string, error) {
	conn, err := dial(ctx, network, address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(redisTimeout)) // a broken connection shows next
	_, _ = conn.Write([]byte("PING\r\n"))              // a server that has hung up may have answered first
	line, _, err := bufio.NewReader(conn).ReadLine()
	return string(line), err
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// nodeDialer checks each node's certificate against the node's own address. Nodes are often
// announced by IP address and share one certificate, so one for the URL's host is accepted too.
func nodeDialer(config *tls.Config) dialFunc {
	plain := &net.Dialer{Timeout: redisTimeout}
	if config == nil {
		return plain.DialContext
	}
	byAddress := config.Clone()
	byAddress.ServerName = ""
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&tls.Dialer{NetDialer: plain, Config: byAddress}).DialContext(ctx, network, address)
		if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
			return (&tls.Dialer{NetDialer: plain, Config: config}).DialContext(ctx, network, address)
		}
		return conn, err
	}
}

func explainDial(address string, err error) error {
	address, _, _ = strings.Cut(address, "?")
	address = address[strings.LastIndex(address, "@")+1:]
	if _, unreachable := errors.AsType[*net.OpError](err); unreachable {
		return fmt.Errorf("cannot reach Redis at %s (%w): check the address, or start one with `redis-server`", address, err)
	}
	return fmt.Errorf("cannot use Redis at %s: %w", address, err)
}
