package broker

import (
	"context"
	"strings"
	"time"
)

// A session is a cookie jar, or the record of a step that is done once, such as a login.
// Sessions expire with their job's retention, counted from their last use.
const (
	oncePrefix = "once."
	// renewAfter is the age at which a session that is read is stored again, to show that it is in use.
	renewAfter = time.Hour
	// leastSessionLife is how long a job that is at work keeps an unused session, however short its retention.
	leastSessionLife = 24 * time.Hour
)

func isSession(key string) bool {
	return strings.HasPrefix(key, jarPrefix) || strings.HasPrefix(key, oncePrefix)
}

// renew stores a session again, and returns its value and revision.
func (s State) renew(ctx context.Context, job, key string, m *Message) ([]byte, uint64, error) {
	revision, err := s.Swap(ctx, job, key, m.Data, m.Seq)
	if err != nil { // there is no room, or it has just been written: it will do as it was read
		return m.Data, m.Seq, ctx.Err()
	}
	return m.Data, revision, nil
}

// sessionCutoffs returns the times before which logins and jars expire. A login goes no later
// than its jar, so that it is done again. oldestTask is zero if the job has no tasks.
func sessionCutoffs(maxAge time.Duration, now, lastResult, oldestTask time.Time) (logins, jars time.Time) {
	if oldestTask.IsZero() {
		if idleSince := now.Add(-maxAge); maxAge > 0 && !lastResult.IsZero() && lastResult.Before(idleSince) {
			return idleSince, idleSince
		}
		oldestTask = now
	}
	// Whole hours keep the purges, which walk every subject, rare.
	logins = oldestTask.Add(-max(maxAge, leastSessionLife) - renewAfter).Truncate(time.Hour)
	return logins, logins.Add(-2 * renewAfter)
}

func (c *conn) expireSessions(ctx context.Context, job string, logins, jars time.Time) error {
	if err := c.expireState(ctx, job, oncePrefix, logins); err != nil {
		return err
	}
	return c.expireState(ctx, job, jarPrefix, jars)
}

// expireState removes the keys with a prefix that were last written before a time.
func (c *conn) expireState(ctx context.Context, job, prefix string, cutoff time.Time) error {
	stream, pattern := c.streamOf(stateStream, job), c.stateSubject(job, prefix+">")
	info, err := c.info(ctx, stream)
	if info == nil || err != nil || info.State.Msgs == 0 || !info.State.FirstTime.Before(cutoff) {
		return err
	}
	oldest, err := c.get(ctx, stream, query{Seq: 1, Next: pattern})
	if oldest == nil || !oldest.Time.Before(cutoff) {
		return err
	}
	return c.purgeBefore(ctx, stream, pattern, cutoff)
}
