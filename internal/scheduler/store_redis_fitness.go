package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// ErrEvicting means that Redis may drop keys when it is short of memory.
var ErrEvicting = errors.New("this Redis evicts keys, which would lose track of tasks: set maxmemory-policy to noeviction")

// inspectEvery bounds the time for which a change of Redis's settings goes unnoticed.
const inspectEvery = time.Second

// noteServerSource marks the state as restarted if it was last seen on another server process.
// If keys may have been evicted it removes the identity, without which exchange.lua starts afresh.
// ARGV: the server's run id, its count of evicted keys, and whether those may be ours.
const noteServerSource = `
local before = redis.call('HMGET', KEYS[1], 'server', 'evicted')
local moved, evicted = before[1] ~= ARGV[1], tonumber(ARGV[2]) > (tonumber(before[2]) or 0)
if not moved and evicted and ARGV[3] == '1' then redis.call('HDEL', KEYS[1], 'identity') end
if moved and before[1] then redis.call('HSET', KEYS[1], 'restarted', 1) end
if moved or evicted then redis.call('HSET', KEYS[1], 'server', ARGV[1], 'evicted', ARGV[2]) end
return 0`

type inspection struct {
	at             time.Time
	runID, evicted string
}

// inspectable is a client, or one connection of it.
type inspectable interface {
	redis.Cmdable
	InfoMap(ctx context.Context, sections ...string) *redis.InfoCmd
}

// onConnect inspects each new connection, as every restart or failover makes one.
func (s *redisStore) onConnect(ctx context.Context, conn *redis.Conn) error {
	err := s.inspect(ctx, conn)
	if _, moved := redis.IsMovedError(err); moved {
		return nil // a node of a cluster that holds other keys
	}
	return err
}

func (s *redisStore) recentInspection(ctx context.Context, client *redis.Client) (*inspection, error) {
	if last := s.inspected.Load(); last != nil && time.Since(last.at) < inspectEvery {
		return last, nil
	}
	err := s.inspect(ctx, client)
	if err == nil && s.inspected.Load() == nil {
		err = errors.New("the master that the Sentinels name is itself a Sentinel")
	}
	return s.inspected.Load(), err
}

func (s *redisStore) inspect(ctx context.Context, server inspectable) error {
	info, err := server.InfoMap(ctx).Result()
	if err != nil || modeOf(info) == "sentinel" {
		return err
	}
	policy := info["Memory"]["maxmemory_policy"]
	if info["Memory"]["maxmemory"] != "0" && strings.HasPrefix(policy, "allkeys") {
		return errors.Join(ErrEvicting, server.HDel(ctx, s.fixed[0], "identity").Err())
	}
	found := &inspection{at: time.Now(), runID: info["Server"]["run_id"], evicted: cmp.Or(info["Stats"]["evicted_keys"], "0")}
	ours := !strings.HasPrefix(policy, "volatile") // no key of ours expires
	if err := server.Eval(ctx, noteServerSource, s.fixed[:1], found.runID, found.evicted, ours).Err(); err != nil {
		return err
	}
	s.inspected.Store(found)
	return nil
}

// modeOf is "standalone", "sentinel" or "cluster". Valkey has its own name for the field.
func modeOf(info map[string]map[string]string) string {
	return cmp.Or(info["Server"]["redis_mode"], info["Server"]["server_mode"])
}

func explainRedis(err error) error {
	if strings.Contains(err.Error(), "OOM command not allowed") {
		return fmt.Errorf("this Redis is out of memory: raise its maxmemory (%w)", err)
	}
	return err
}

// silenceGoRedis stops go-redis's own lines on standard error. The scheduler logs each trouble once.
var silenceGoRedis = sync.OnceFunc(logging.Disable)
