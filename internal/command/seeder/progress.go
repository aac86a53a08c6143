package seeder

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fetchpoint/fetchpoint/pkg/client"
)

// showProgress keeps a job's progress on a terminal, and anywhere says what holds it back, until stop is called.
func (s *seeder) showProgress(ctx context.Context, c *client.Client, job string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	interval := 5 * time.Second
	if s.console.live && !s.console.quiet {
		interval = 500 * time.Millisecond
	}
	var running sync.WaitGroup
	running.Go(func() {
		defer s.console.progress("")
		for wait := min(interval, 2*time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			asked := time.Now()
			if status, err := c.Status(ctx, job); err == nil {
				s.console.notify(status.Notices)
				s.console.progress(progressLine(status))
			}
			wait = max(interval, 20*time.Since(asked))
		}
	})
	return func() { cancel(); running.Wait() }
}

func progressLine(status *client.Status) string {
	job := status.Jobs[0]
	line := fmt.Sprintf("%s of %s done, %s failed, %s/s, %s left", humanize.Comma(job.Done), humanize.Comma(job.Total),
		humanize.Comma(job.Unsuccessful()), rateText(job.Rate), timeLeftText(job))
	if job.Rate == 0 && len(status.Sites) > 0 {
		line += fmt.Sprintf(" (%s: %s)", status.Sites[0].Site, status.Sites[0].Waiting)
	}
	return line
}

func rateText(rate float64) string {
	if rate < 10 {
		return humanize.FtoaWithDigits(rate, 1)
	}
	return humanize.Comma(int64(rate + 0.5))
}

func timeLeftText(job *client.JobStatus) string {
	switch {
	case job.Left == 0:
		return "-"
	case job.SecondsLeft == nil:
		return "?"
	}
	return durationText(*job.SecondsLeft)
}

func durationText(seconds float64) string {
	switch whole := int64(seconds + 0.5); {
	case seconds < 10:
		return humanize.FtoaWithDigits(seconds, 1) + "s"
	case whole < 60:
		return fmt.Sprintf("%ds", whole)
	case whole < 3600:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	case whole < 48*3600:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", whole/86400, whole/3600%24)
	}
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
