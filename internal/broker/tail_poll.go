package broker

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
)

const (
	pollEvery = 50 * time.Millisecond
	// pollFor is how long a tail polls before it asks for a consumer again.
	pollFor = 5 * time.Second
)

// poll is pull for an account that may have no more consumers.
func (c *conn) poll(ctx context.Context, stream string, subjects []string, from uint64, deliver func(Delivery)) error {
	c.polling.Do(func() {
		c.log.Warn("the account's max_consumers is reached, so this program polls, which is slower", "stream", stream)
	})
	filter := ">"
	if len(subjects) == 1 {
		filter = subjects[0]
	}
	for began := time.Now(); ctx.Err() == nil; {
		messages, pending, err := c.batch(ctx, stream, filter, from, batchMessages)
		if err != nil {
			return err
		}
		for i, m := range messages {
			if len(subjects) <= 1 || slices.ContainsFunc(subjects, func(pattern string) bool { return matches(pattern, m.Subject) }) {
				deliver(Delivery{Message: *m, pending: pending + uint64(len(messages)-1-i)})
			}
			from = m.Seq + 1
		}
		if pending == 0 {
			if clock.Sleep(ctx, clock.System, pollEvery) != nil || time.Since(began) > pollFor {
				break
			}
		}
	}
	return ctx.Err()
}

// matches reports whether a subject fits a pattern with NATS's wildcards.
func matches(pattern, subject string) bool {
	for {
		want, patternRest, patternGoesOn := strings.Cut(pattern, ".")
		got, subjectRest, subjectGoesOn := strings.Cut(subject, ".")
		switch {
		case want == ">":
			return true
		case want != "*" && want != got:
			return false
		case !patternGoesOn || !subjectGoesOn:
			return patternGoesOn == subjectGoesOn
		}
		pattern, subject = patternRest, subjectRest
	}
}
