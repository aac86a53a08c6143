//go:build unix

package broker

import (
	"context"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestATailEndsWhenItsJobIsRemoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	must(f.store(success("a")))
	tail := f.Results.Tail(f.ctx, "j", ResultFilter{}, 0)
	defer tail.Stop()
	equal(t, "id", (<-tail.Messages).ID, "a")
	f.ok(f.Jobs.Remove(f.ctx, "j"))
	_, more := <-tail.Messages
	equal(t, "more", more, false)
	f.fails(tail.Err(), ErrNoJob)
}

// BenchmarkStopWhileNATSIsFrozen times how long it takes to stop a reader that is asking for a
// new consumer. Run it with -benchtime 1x.
func BenchmarkStopWhileNATSIsFrozen(b *testing.B) {
	// Each reader has had the first result when it returns.
	for name, read := range map[string]func(*fixture) (stop func()){
		"tail": func(f *fixture) func() {
			tail := f.Results.Tail(f.ctx, "j", ResultFilter{}, 0)
			<-tail.Messages
			return tail.Stop
		},
		"ordered consumer": func(f *fixture) func() {
			config := jetstream.OrderedConsumerConfig{MaxResetAttempts: 1}
			consumer := must(f.conn.jet.OrderedConsumer(f.ctx, f.conn.streamOf(resultsStream, "j"), config))
			messages := must(consumer.Messages(jetstream.PullHeartbeat(2 * time.Second)))
			must(messages.Next())
			ctx, cancel := context.WithCancel(f.ctx)
			var reading sync.WaitGroup
			reading.Go(func() { _, _ = messages.Next(jetstream.NextContext(ctx)) })
			return func() { cancel(); messages.Stop(); reading.Wait() }
		},
	} {
		b.Run(name, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				f := newFixture(b)
				must(f.store(success("a")))
				asked := make(chan struct{}, 100)
				f.conn.jet = must(jetstream.New(f.conn.nc, jetstream.WithClientTrace(&jetstream.ClientTrace{
					RequestSent: func(subject string, _ []byte) {
						if strings.Contains(subject, "CONSUMER.CREATE") {
							asked <- struct{}{}
						}
					},
				})))
				stop := read(f)
				<-asked
				f.server.Signal(syscall.SIGSTOP)
				<-asked
				b.StartTimer()
				stop()
				b.StopTimer()
				f.server.Kill()
			}
		})
	}
}
