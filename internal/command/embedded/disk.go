package embedded

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

const (
	// A write that fails stops NATS's stream for good, so the store leaves a tenth of the disk free, up to mostSpare.
	mostSpare = 256 << 20
	// mostUnread bounds the results that wait for a slow reader.
	mostUnread  = 256 << 20
	measureEach = 100 * time.Millisecond
)

// space keeps the store within the room that its disk has now. NATS by itself measures that only when it starts.
type space struct {
	server *server.Server
	dir    string
	// bounded is set if the reader discards what it has read.
	bounded bool

	mu sync.Mutex
	// room and unread are as last measured, with what has been stored since. writing is on its way.
	room, unread, writing int64
}

// watch measures until ctx ends.
func (s *space) watch(ctx context.Context) {
	for clock.Sleep(ctx, clock.System, measureEach) == nil {
		s.measure()
	}
}

func (s *space) measure() {
	usage, err := disk.Usage(s.dir)
	if err != nil {
		return
	}
	account := s.server.GlobalAccount()
	used, room := int64(account.JetStreamUsage().Store), int64(usage.Free)-min(int64(usage.Total)/10, mostSpare)
	limits := server.JetStreamAccountLimits{MaxStore: max(used+room, 1), MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1}
	_ = account.UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": limits}) // it fails once the server is stopping
	unread := s.unreadBytes()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.room, s.unread = room, unread
}

func (s *space) unreadBytes() (bytes int64) {
	if !s.bounded {
		return 0
	}
	report, err := s.server.Jsz(&server.JSzOptions{Accounts: true, Streams: true})
	if err != nil {
		return 0
	}
	for _, account := range report.AccountDetails {
		for _, stream := range account.Streams {
			if strings.Contains(stream.Name, "_RESULTS_") || strings.Contains(stream.Name, "_BODIES_") {
				bytes += int64(stream.State.Bytes)
			}
		}
	}
	return bytes
}

// admit waits until a result of some size can be stored whole. Call done after storing it.
func (s *space) admit(ctx context.Context, bytes int64) (done func(), err error) {
	for !s.take(bytes) {
		if err := clock.Sleep(ctx, clock.System, measureEach/2); err != nil {
			return nil, err
		}
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.writing, s.room = s.writing-bytes, s.room-bytes
		if s.bounded {
			s.unread += bytes
		}
	}, nil
}

// take lets a result through regardless if no wait could make room. NATS then refuses it, and the worker says why.
func (s *space) take(bytes int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ahead := s.writing + s.unread
	if ahead > 0 && (s.writing+bytes > s.room || s.bounded && ahead+bytes > mostUnread) {
		return false
	}
	s.writing += bytes
	return true
}

// ErrDiskFull means that something else has filled the disk faster than the store could give way.
var ErrDiskFull = errors.New("the disk is full")

// writeFailures is a server.Logger that reports the server's failures to write.
type writeFailures struct {
	dir    string
	report context.CancelCauseFunc
}

func (w writeFailures) Errorf(format string, values ...any) {
	if line := fmt.Sprintf(format, values...); strings.Contains(line, "no space left") || strings.Contains(line, "out of space") {
		w.report(fmt.Errorf("%w under %s: free some space, or choose another folder with --data", ErrDiskFull, w.dir))
	}
}
func (w writeFailures) Warnf(format string, values ...any)  { w.Errorf(format, values...) }
func (w writeFailures) Fatalf(format string, values ...any) { w.Errorf(format, values...) }
func (writeFailures) Noticef(string, ...any)                {}
func (writeFailures) Debugf(string, ...any)                 {}
func (writeFailures) Tracef(string, ...any)                 {}
