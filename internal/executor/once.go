package executor

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/base/text"
	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// onceLimit is the longest that other workers wait for a step whose worker is alive.
	onceLimit = 5 * time.Minute
	// onceFailure is how long a step's failure stands.
	onceFailure = time.Minute
	oncePoll    = 200 * time.Millisecond
)

// onceRecord is the stored state of a step, such as a login, that one worker does for all.
type onceRecord struct {
	Generation uint64 `json:"generation"`
	// Worker is running the step, or else Failure is how it ended. Either counts until Until.
	Worker  string            `json:"worker,omitempty"`
	Failure *task.Error       `json:"failure,omitempty"`
	Until   ratelimit.Instant `json:"until,omitempty"`
	Nonce   string            `json:"nonce"`
}

// Once runs a step on one worker of the fleet. It is part of plugins.Runtime.
func (t *taskRun) Once(ctx context.Context, name string, stale uint64, step func(context.Context) error) (uint64, error) {
	l := t.lease
	if l == nil {
		return 0, errPageStage
	}
	if known := l.logins[name]; known > stale {
		return known, nil
	}
	delete(l.logins, name)
	key := "once." + task.EscapeSite(text.Clip(name, 200))
	for {
		data, revision, err := t.x.State.Get(ctx, t.job.Name, key)
		var record onceRecord
		if err == nil && data != nil {
			err = json.Unmarshal(data, &record)
		}
		l.jar.forget()
		now := t.x.Scheduler.Now()
		switch current := record.Until > now; {
		case err != nil:
			return 0, storageError(err)
		case current && record.Worker != "" && t.x.Peers.Has(record.Worker):
			if stale == 0 { // the step may need this very token
				return 0, stopUntil(now.Add(oncePoll))
			}
			return stale, nil // the task is tried again, and then waits
		case current && record.Failure != nil:
			record.Failure.Unsent = true
			return 0, record.Failure
		case record.Generation > stale:
			if l.logins == nil {
				l.logins = map[string]uint64{}
			}
			l.logins[name] = record.Generation
			return record.Generation, nil
		}
		record.Worker, record.Failure, record.Until = t.x.WorkerID, nil, now.Add(onceLimit)
		revision, err = t.saveOnce(key, record, revision)
		if err == nil {
			return t.runOnce(ctx, key, record.Generation, stale, revision, step)
		}
		if !errors.Is(err, broker.ErrChanged) {
			return 0, storageError(err)
		}
	}
}

func (t *taskRun) runOnce(ctx context.Context, key string, generation, stale, revision uint64, step func(context.Context) error) (_ uint64, err error) {
	record := onceRecord{Generation: generation}
	defer func() { // also after a panic
		if _, failure := t.saveOnce(key, record, revision); !errors.Is(failure, broker.ErrChanged) && err == nil {
			err = storageError(failure)
		}
	}()
	err = step(ctx)
	_, transient := errors.AsType[*plugins.Retry](err)
	if cause, refused := errors.AsType[*task.Error](err); err == nil {
		record.Generation = max(generation, stale) + 1
	} else if refused && !transient && ctx.Err() == nil && (cause.Kind == task.KindLogin || cause.Kind == task.KindPlugin) {
		record.Failure = &task.Error{Kind: cause.Kind, Message: t.x.Catalog.Scrub(cause.Message)}
		record.Until = t.x.Scheduler.Now().Add(onceFailure)
	}
	return record.Generation, err
}

func (t *taskRun) saveOnce(key string, record onceRecord, revision uint64) (uint64, error) {
	record.Nonce = clock.RandomID(t.x.Clock)
	data, err := json.Marshal(record)
	if err != nil {
		return 0, err
	}
	return t.x.State.Swap(t.storing, t.job.Name, key, data, revision)
}
