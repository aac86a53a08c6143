package scheduler

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"strings"
	"sync/atomic"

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
	// URL is redis:// or rediss://, of a server or any node of a Redis Cluster.
	// With ?master_name=NAME it names a Sentinel, and &addr=HOST:PORT further ones.
	URL string
	// TLS files are optional: CA verifies the server, and Cert and Key identify the client.
	CA, Cert, Key string
}

type redisStore struct {
	server redisServer
	prefix string
	fixed  []string
	// inspected is the last look at the server that found it fit.
	inspected atomic.Pointer[inspection]
}

// NewRedisStore connects to Redis and checks that it is fit for use. fleet keeps its keys apart from other fleets'.
func NewRedisStore(ctx context.Context, config RedisConfig, fleet string) (Store, error) {
	s := &redisStore{prefix: fmt.Sprintf("fetchpoint:{%s}:v%d:", fleet, FormatVersion)}
	for _, name := range []string{"meta", "sessions", "records", "lanes", "notes", "old-notes", "agenda"} {
		s.fixed = append(s.fixed, s.prefix+name)
	}
	var err error
	if s.server, err = dialRedis(ctx, config, s.fixed[0], s.onConnect); err != nil {
		return nil, err
	}
	if err := s.with(ctx, func(client *redis.Client) error { return client.Ping(ctx).Err() }); err != nil {
		s.server.Close()
		return nil, explainDial(config.URL, err)
	}
	return s, nil
}

// with makes a call to the server that holds the fleet's keys.
func (s *redisStore) with(ctx context.Context, call func(*redis.Client) error) error {
	client, err := s.server.master(ctx)
	if err == nil {
		err = call(client)
	}
	if err != nil {
		s.server.failed(ctx)
		return explainRedis(err)
	}
	return nil
}

func (s *redisStore) Exchange(ctx context.Context, r *Request) (*Reply, error) {
	var packed bytes.Buffer
	encoder := msgpack.NewEncoder(&packed)
	encoder.UseArrayEncodedStructs(true)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(r); err != nil {
		return nil, err
	}
	var answer string
	err := s.with(ctx, func(client *redis.Client) error {
		server, err := s.recentInspection(ctx, client)
		if err == nil {
			answer, err = exchangeScript.Run(ctx, client, s.keys(r),
				s.prefix, packed.Bytes(), reservation.Microseconds(), maxNoteBytes, server.runID, server.evicted).Text()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var decoded Reply
	return &decoded, msgpack.NewDecoder(strings.NewReader(answer)).Decode(&decoded)
}

// keys declares the keys that a request names. Any other that the script touches is in the same slot of a cluster.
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

func (s *redisStore) Scan(ctx context.Context, cursor uint64) (keys []string, next uint64, err error) {
	var pairs []string
	err = s.with(ctx, func(client *redis.Client) (err error) {
		pairs, next, err = client.HScan(ctx, s.fixed[2], cursor, "", 500).Result()
		return err
	})
	for i := 0; i < len(pairs); i += 2 {
		keys = append(keys, pairs[i])
	}
	return keys, next, err
}

func (s *redisStore) Close() error { return s.server.Close() }
