package lifecycle

import (
	"errors"
	"fmt"

	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxShownURL keeps what a publisher or a point has made up from outgrowing a result. Escapes can triple a real URL.
const maxShownURL = 3 * task.MaxURLBytes

// Open decodes and checks a task of a parcel, and parses the URL that it needs next.
// With an error, the task holds what could be read.
func Open(encoded []byte) (t *task.Task, next task.URL, err error) {
	t, err = task.DecodeTask(encoded)
	if err != nil {
		return t, next, err
	}
	switch s := &t.State; {
	case s.Rejected != "":
		return t, next, errors.New(s.Rejected)
	case len(encoded) > task.MaxTaskBytes && !HasKey(t):
		return t, next, fmt.Errorf("the task has %d bytes, and the limit is %d", len(encoded), task.MaxTaskBytes)
	case !plainName(s.Frontier) || !plainName(s.Baseline) || len(s.Parent) > maxShownURL || min(s.Round, s.Retries, s.Failures, s.Depth, s.Nesting) < 0:
		return t, next, errors.New("the task's state is garbled: publishers leave that field out")
	}
	next, err = t.Validate()
	if err == nil && len(t.State.Redirects) > 0 {
		next, err = task.ParseURL(t.NextURL())
	}
	return t, next, err
}

// HasKey is true of a task that a seeder or a worker has queued, and false of one that an application has published.
func HasKey(t *task.Task) bool { return t.State.Key != "" && plainName(t.State.Key) }

// plainName reports whether text is safe in a subject or header.
func plainName(text string) bool {
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' {
			return false
		}
	}
	return len(text) <= 128
}

// DueAt returns when a task may first be fetched, or zero if at any time.
func DueAt(t *task.Task) ratelimit.Instant {
	const farthest = 1 << 53 // what a sorted set's score holds exactly
	switch seconds := t.NotBefore.Unix(); {
	case seconds <= 0:
		return 0
	case seconds > farthest/1_000_000:
		return farthest
	}
	return ratelimit.InstantOf(t.NotBefore)
}

// maxCrashes ends a poison task: one that has been in the hands of so many workers that died.
const maxCrashes = 5

// Screen says whether a leased task may be run at all. If not, the observation says why.
// invalid is Open's error, and crashes counts the workers that died while they held the task.
func Screen(invalid error, cancelled bool, crashes int) (_ Observation, runnable bool) {
	switch {
	case invalid != nil:
		return Permanent(task.Errorf(task.KindInvalid, "%.2000s", invalid)), false
	case cancelled:
		return Permanent(&task.Error{Kind: task.KindCancelled, Message: "the job was cancelled, as a whole or on this site"}), false
	case crashes >= maxCrashes:
		return Permanent(task.Errorf(task.KindCrashed, "%d workers died while they held this task", crashes)), false
	}
	return Observation{}, true
}
