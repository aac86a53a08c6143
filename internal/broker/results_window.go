package broker

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// To drop duplicates, NATS keeps in memory the id of each message of a stream's last two minutes. Three million take
// most of its gigabyte and a third of its CPU. So a very fast job gets a shorter window, which still outlasts a lapsed lease.
const (
	mostIDs                       = 1_000_000
	shortestWindow, longestWindow = 30 * time.Second, 2 * time.Minute
)

// streamMark is how far a stream had got at some time.
type streamMark struct {
	seq uint64
	at  time.Time
}

// windowFor returns the duplicate window for a stream's pace between two marks. It halves in steps, so that it seldom changes.
func windowFor(from, to streamMark) time.Duration {
	rate, window := float64(to.seq-min(from.seq, to.seq))/to.at.Sub(from.at).Seconds(), longestWindow
	for window > shortestWindow && rate*window.Seconds() > mostIDs {
		window /= 2
	}
	return window
}

// FitWindows sets the duplicate windows of a job's results and failures by their pace since the last call.
func (rs Results) FitWindows(ctx context.Context, job string) error {
	return errors.Join(rs.fitWindow(ctx, streamKey{resultsStream, job}), rs.fitWindow(ctx, streamKey{failedStream, job}))
}

func (rs Results) fitWindow(ctx context.Context, stream streamKey) error {
	info, err := rs.info(ctx, rs.streamOf(stream.kind, stream.job))
	if info == nil || err != nil {
		return err
	}
	from, to := streamMark{at: info.Created}, streamMark{info.State.LastSeq, info.TimeStamp}
	if last, known := rs.marks.Swap(stream, to); known {
		from = last.(streamMark)
	}
	config, window := info.Config, windowFor(from, to)
	// Any other window is one that an operator, or the server's limits, have chosen.
	ours := config.Duplicates == longestWindow || config.Metadata[windowKey] == config.Duplicates.String()
	if window == config.Duplicates || !ours {
		return nil
	}
	config.Duplicates, config.Metadata[windowKey] = window, window.String()
	if _, err = rs.jet.UpdateStream(ctx, config); errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// windowKey, in a stream's metadata, has the window that fitWindow has set.
const windowKey = "fetchpoint.duplicate_window"
