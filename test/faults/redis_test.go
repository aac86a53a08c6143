package faults

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func TestASentinelFailover(t *testing.T) {
	t.Parallel()
	s := newScene(t, testenv.StartWeb(t, 3, nil))
	s.Redis.Do(t, "CONFIG", "SET", "repl-diskless-sync-delay", "0")
	replica := testenv.StartRedis(t, "--replicaof", "127.0.0.1", strconv.Itoa(s.Redis.Port))
	testenv.Eventually(t, "the replica is in step", func() bool {
		return strings.Contains(replica.Do(t, "INFO", "replication").String(), "master_link_status:up")
	})
	port := testenv.FreePort(t)
	sentinel := &testenv.Redis{Port: port}
	sentinel.Path, sentinel.Args = "redis-server", []string{testenv.WriteFile(t, "sentinel.conf", fmt.Sprintf(
		"bind 127.0.0.1\nport %d\nsentinel monitor main 127.0.0.1 %d 1\nsentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000\n",
		port, s.Redis.Port)), "--sentinel"}
	sentinel.Restart(t)
	testenv.Eventually(t, "the sentinel knows the replica", func() bool { return strings.Contains(sentinel.Stdout.String(), "+slave") })

	for range 2 {
		s.startWorker("--redis", sentinel.URL()+"?master_name=main")
	}
	urls := s.web.URLs(60)
	s.add(urls)
	s.awaitPages(10)
	s.Redis.Kill()
	s.checkDone(urls)
}

func TestARedisThatIsOutOfMemoryHoldsWorkBack(t *testing.T) {
	t.Parallel()
	s := newScene(t, testenv.StartWeb(t, 3, nil))
	worker, urls := s.startWorker(), s.web.URLs(60)
	s.add(urls)
	s.awaitPages(10)
	s.Redis.Do(t, "CONFIG", "SET", "maxmemory", "1")
	s.awaitMessage(worker, "out of memory: raise its maxmemory")
	s.Redis.Do(t, "CONFIG", "SET", "maxmemory", "0")
	s.checkDone(urls)
}

func TestARedisThatStartsToEvictIsRefusedAndThenRebuilt(t *testing.T) {
	t.Parallel()
	s := newScene(t, testenv.StartWeb(t, 3, nil))
	worker, urls := s.startWorker(), s.web.URLs(100)
	s.add(urls)
	s.awaitPages(10)
	s.Redis.Do(t, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", "1gb")
	s.awaitMessage(worker, "set maxmemory-policy to noeviction")
	// The worst that eviction can do is to take some keys and leave the others.
	lanes, err := s.Redis.Do(t, "KEYS", "*:lane:*").StringSlice()
	must(t, err)
	s.Redis.Do(t, append([]string{"DEL", "none"}, lanes...)...)
	s.Redis.Do(t, "CONFIG", "SET", "maxmemory-policy", "noeviction")
	s.checkDone(urls)
}

func TestAWorkerWithAnotherRedisTakesNoWork(t *testing.T) {
	t.Parallel()
	s := newScene(t, testenv.StartWeb(t, 3, nil))
	first, urls := s.startWorker(), s.web.URLs(150)
	s.add(urls)
	s.awaitPages(10)
	stray := s.startWorker("--redis", testenv.StartRedis(t).URL())
	s.awaitMessage(stray, "this worker's Redis is not the one")
	s.awaitPages(250)
	first.Kill() // the other Redis is now the fleet's only one
	s.checkDone(urls)
}
