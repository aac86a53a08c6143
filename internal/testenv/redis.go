package testenv

import (
	"context"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Redis is a redis-server process that saves only when told to.
type Redis struct {
	Process
	Port int
}

// StartRedis starts a server, with any further arguments.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	return StartRedisAt(t, "redis-server", args...)
}

// StartRedisAt starts some other program that takes Redis's arguments, such as Valkey.
func StartRedisAt(t testing.TB, program string, args ...string) *Redis {
	t.Helper()
	r := &Redis{Port: FreePort(t)}
	r.Path = program
	r.Args = append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(r.Port), "--save", "", "--dir", t.TempDir()}, args...)
	r.Restart(t)
	return r
}

// Restart starts a killed server again, from its last snapshot if it has one.
func (r *Redis) Restart(t testing.TB) {
	t.Helper()
	r.Start(t).AwaitPort(r.Port)
}

// URL returns the server's address.
func (r *Redis) URL() string { return "redis://" + Address(r.Port) }

// Do runs one command, as soon as the server has loaded its data.
func (r *Redis) Do(t testing.TB, command ...string) *redis.Cmd {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: Address(r.Port), ReadTimeout: Patience})
	defer client.Close()
	args := make([]any, len(command))
	for i, word := range command {
		args[i] = word
	}
	var answer *redis.Cmd
	Eventually(t, "Redis has loaded", func() bool {
		answer = client.Do(context.Background(), args...)
		return !redis.IsLoadingError(answer.Err())
	})
	if answer.Err() != nil {
		t.Fatalf("Redis %v: %v", command, answer.Err())
	}
	return answer
}
