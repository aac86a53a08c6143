package worker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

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
func (e *errand) Once(ctx context.Context, name string, stale uint64, step func(context.Context) error) (uint64, error) {
	if known := e.logins[name]; known > stale {
		return known, nil
	}
	delete(e.logins, name)
	key := "once." + task.EscapeSite(clip(name, 200))
	for {
		data, revision, err := e.w.broker.State.Get(ctx, e.job.Name, key)
		var record onceRecord
		if err == nil && data != nil {
			err = json.Unmarshal(data, &record)
		}
		e.jar.forget()
		now := e.w.scheduler.Now()
		switch current := record.Until > now; {
		case err != nil:
			return 0, e.own(err)
		case current && record.Worker != "" && e.w.peers.has(record.Worker):
			if stale == 0 { // the step may need this very token
				return 0, handBack{pause: oncePoll}
			}
			return stale, nil // the task is tried again, and then waits
		case current && record.Failure != nil:
			record.Failure.Unsent = true
			return 0, record.Failure
		case record.Generation > stale:
			if e.logins == nil {
				e.logins = map[string]uint64{}
			}
			e.logins[name] = record.Generation
			return record.Generation, nil
		}
		record.Worker, record.Failure, record.Until = e.w.self.ID, nil, now.Add(onceLimit)
		if revision, err = e.saveOnce(key, record, revision); err == nil {
			return e.runOnce(ctx, key, record.Generation, stale, revision, step)
		} else if !errors.Is(err, broker.ErrChanged) {
			return 0, e.own(err)
		}
	}
}

func (e *errand) runOnce(ctx context.Context, key string, generation, stale, revision uint64, step func(context.Context) error) (_ uint64, err error) {
	record := onceRecord{Generation: generation}
	defer func() { // also after a panic
		if _, failure := e.saveOnce(key, record, revision); !errors.Is(failure, broker.ErrChanged) && err == nil {
			err = e.own(failure)
		}
	}()
	err = step(ctx)
	_, passing := errors.AsType[*plugins.Retry](err)
	if cause, refused := errors.AsType[*task.Error](err); err == nil {
		record.Generation = max(generation, stale) + 1
	} else if refused && !passing && ctx.Err() == nil && (cause.Kind == task.KindLogin || cause.Kind == task.KindPlugin) {
		record.Failure = &task.Error{Kind: cause.Kind, Message: e.w.rules.scrub(cause.Message)}
		record.Until = e.w.scheduler.Now().Add(onceFailure)
	}
	return record.Generation, err
}

func (e *errand) saveOnce(key string, record onceRecord, revision uint64) (uint64, error) {
	record.Nonce = rand.Text()
	data, err := json.Marshal(record)
	if err != nil {
		return 0, err
	}
	return e.w.broker.State.Swap(e.storing, e.job.Name, key, data, revision)
}
