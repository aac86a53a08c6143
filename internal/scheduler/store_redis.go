package scheduler

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"
)

// FormatVersion is part of every Redis key. A new one starts empty and is rebuilt from the task stream.
const FormatVersion = 1

//go:embed exchange.lua
var exchangeSource string

var exchangeScript = redis.NewScript(exchangeSource)

// RedisConfig says where a fleet's tokens are.
type RedisConfig struct {
	// URL is redis:// or rediss://. With ?master_name=NAME it names a Sentinel, and &addr=HOST:PORT further ones.
	URL string
	// TLS files are optional: CA verifies the server, and Cert and Key identify the client.
	CA, Cert, Key string
}

type redisStore struct {
	client *redis.Client
	prefix string
	fixed  []string
	// inspected is the last look at the server that found it fit.
	inspected atomic.Pointer[inspection]
}

// NewRedisStore connects to Redis and checks that it is fit for use. fleet keeps its keys apart from other fleets'.
func NewRedisStore(ctx context.Context, config RedisConfig, fleet string) (Store, error) {
	s := &redisStore{prefix: fmt.Sprintf("fetchpoint:{%s}:v%d:", fleet, FormatVersion)}
	for _, name := range []string{"meta", "sessions", "records", "lanes", "notes", "old-notes"} {
		s.fixed = append(s.fixed, s.prefix+name)
	}
	var err error
	if s.client, err = dialRedis(config, s.onConnect); err != nil {
		return nil, err
	}
	if err := s.client.Ping(ctx).Err(); err != nil {
		s.client.Close()
		if _, unreachable := errors.AsType[*net.OpError](err); unreachable {
			return nil, fmt.Errorf("cannot reach Redis at %s (%w): check the address, or start one with `redis-server`", redactURL(config.URL), err)
		}
		return nil, fmt.Errorf("cannot use Redis at %s: %w", redactURL(config.URL), explainRedis(err))
	}
	return s, nil
}

func (s *redisStore) Exchange(ctx context.Context, r *Request) (*Reply, error) {
	server, err := s.recentInspection(ctx)
	if err != nil {
		return nil, explainRedis(err)
	}
	var packed bytes.Buffer
	encoder := msgpack.NewEncoder(&packed)
	encoder.UseArrayEncodedStructs(true)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(r); err != nil {
		return nil, err
	}
	answer, err := exchangeScript.Run(ctx, s.client, s.keys(r),
		s.prefix, packed.Bytes(), reservation.Microseconds(), maxNoteBytes, server.runID, server.evicted).Text()
	if err != nil {
		return nil, explainRedis(err)
	}
	var decoded Reply
	return &decoded, msgpack.NewDecoder(strings.NewReader(answer)).Decode(&decoded)
}

// keys declares every key that the script will touch.
func (s *redisStore) keys(r *Request) []string {
	sets := map[string]bool{}
	note := func(members []member) {
		for _, m := range members {
			sets[m.Set] = true
		}
	}
	note(r.Drops)
	for i := range r.Writes {
		note(r.Writes[i].Requires)
		note(r.Writes[i].Places)
		note(r.Writes[i].Drops)
	}
	for _, p := range r.Picks {
		sets[p.Set] = true
	}
	for _, p := range r.Peeks {
		sets[p.Set] = true
	}
	keys := append(make([]string, 0, len(s.fixed)+len(sets)), s.fixed...)
	for set := range sets {
		keys = append(keys, s.prefix+set)
	}
	return keys
}

func (s *redisStore) Scan(ctx context.Context, cursor uint64) ([]string, uint64, error) {
	pairs, next, err := s.client.HScan(ctx, s.fixed[2], cursor, "", 500).Result()
	var keys []string
	for i := 0; i < len(pairs); i += 2 {
		keys = append(keys, pairs[i])
	}
	return keys, next, err
}

func (s *redisStore) Close() error { return s.client.Close() }

const redisTimeout = 2 * time.Second

func dialRedis(config RedisConfig, onConnect func(context.Context, *redis.Conn) error) (*redis.Client, error) {
	silenceGoRedis()
	address := config.URL
	if !strings.Contains(address, "://") {
		address = "redis://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the Redis URL is not valid; write it as redis://user:password@host:6379/0, with odd characters percent-encoded")
	}
	// The scheduler repeats a request itself, under the same number; go-redis must not.
	if parsed.Query().Has("master_name") {
		o, err := redis.ParseFailoverURL(address)
		if err != nil {
			return nil, err
		}
		o.MaxRetries, o.DialerRetries, o.OnConnect, o.ContextTimeoutEnabled = -1, 1, onConnect, true
		o.DialTimeout, o.ReadTimeout, o.WriteTimeout = redisTimeout, redisTimeout, redisTimeout
		return redis.NewFailoverClient(o), addCertificates(o.TLSConfig, config)
	}
	o, err := redis.ParseURL(address)
	if err != nil {
		return nil, err
	}
	o.MaxRetries, o.DialerRetries, o.OnConnect, o.ContextTimeoutEnabled = -1, 1, onConnect, true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = redisTimeout, redisTimeout, redisTimeout
	return redis.NewClient(o), addCertificates(o.TLSConfig, config)
}

func redactURL(address string) string {
	address, _, _ = strings.Cut(address, "?")
	return address[strings.LastIndex(address, "@")+1:]
}
