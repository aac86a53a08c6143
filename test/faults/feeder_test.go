package faults

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// feeder keeps one `seeder add` supplied with tasks through its standard input.
type feeder struct {
	t      *testing.T
	seeder *testenv.Process
	origin *origin
	// input is all that was ever given. A seeder that is run again gets it from the start.
	input   strings.Builder
	stop    context.CancelFunc
	feeding sync.WaitGroup
}

func (f *feeder) start() {
	reader, writer, err := os.Pipe()
	if err != nil {
		f.t.Fatal(err)
	}
	f.seeder.Stdin = reader
	f.seeder.Start(f.t)
	reader.Close()
	ctx, stop := context.WithCancel(f.t.Context())
	f.stop = stop
	f.feeding.Go(func() {
		defer writer.Close()
		for written := 0; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			f.input.WriteString(f.origin.topUp())
			n, _ := writer.WriteString(f.input.String()[written:]) // a seeder that has ended is judged by its status
			written += n
		}
	})
}

func (f *feeder) kill() {
	f.seeder.Kill()
	f.endInput()
}

func (f *feeder) endInput() {
	f.stop()
	f.feeding.Wait()
}
