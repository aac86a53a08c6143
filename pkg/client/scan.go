package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// These calls keep nothing from one to the next, so any copy of a service can answer each.

// ErrNoResult means that a job has no result at a cursor. It may have expired, or been retried.
var ErrNoResult = errors.New("no such result")

// ErrReceipt means that a receipt is not one of the group's.
var ErrReceipt = broker.ErrReceipt

func (c *Client) decode(ctx context.Context, job string, data []byte) (*task.FetchResult, error) {
	result, err := task.DecodeResult(data)
	if err == nil {
		err = c.broker.Bodies.Attach(ctx, result)
	}
	if err != nil {
		return nil, fmt.Errorf("a result of job %s cannot be read: %w", job, err)
	}
	return result, nil
}

func hasKind(r *task.FetchResult, kinds []task.Kind) bool {
	return len(kinds) == 0 || r.Error != nil && slices.Contains(kinds, r.Error.Kind)
}

// Result returns the result at a cursor. Its page can be read for as long as ctx lasts.
func (c *Client) Result(ctx context.Context, job string, at Cursor) (*task.FetchResult, error) {
	if err := broker.CheckJobName(job); err != nil {
		return nil, err
	}
	m, err := c.broker.Results.Get(ctx, job, uint64(at))
	if err != nil {
		return nil, err
	} else if m == nil || at == 0 {
		return nil, fmt.Errorf("%w: job %s has none at %d", ErrNoResult, job, at)
	}
	return c.decode(ctx, job, m.Data)
}

// Filter selects results. An empty field matches all.
type Filter struct {
	Outcomes []task.Outcome
	Sites    []string
	Kinds    []task.Kind
	Statuses []int
	// ID and Key are a task's, and Contains is part of its URL.
	ID, Key, Contains string
}

func (f *Filter) matches(r *task.FetchResult) bool {
	return hasKind(r, f.Kinds) && (len(f.Statuses) == 0 || slices.Contains(f.Statuses, r.Status)) &&
		(f.ID == "" || r.ID == f.ID) && (f.Key == "" || r.Key == f.Key) && strings.Contains(r.URL, f.Contains)
}

// ScanOptions adjust Scan.
type ScanOptions struct {
	Filter
	// After is the cursor to go on from. Limit, if not zero, ends the scan after so many results.
	After Cursor
	Limit int
	// Follow goes on until the job is done.
	Follow bool
	// Begun is called once the job has been found.
	Begun func()
	// Pause is called within 10 ms of a result, and at the end, with how far the scan has got.
	Pause func(Cursor) error
}

// maxScanned bounds the tasks that a scan remembers in order to drop their repeats.
const maxScanned = 1 << 20

var errEnough = errors.New("the limit is reached")

// Scan is Read in bounded memory, and at no cost for what lies before its cursor. It can therefore
// pass on the second result of a task that was fetched again after a crash.
func (c *Client) Scan(ctx context.Context, job string, options ScanOptions, handle func(Cursor, *task.FetchResult) error) error {
	if _, err := c.broker.Jobs.Get(ctx, job); err != nil {
		return err
	}
	if options.Begun != nil {
		options.Begun()
	}
	r := &reading{Client: c, job: job, cursor: uint64(options.After), forgets: true}
	r.options = ReadOptions{Outcomes: options.Outcomes, Sites: options.Sites, Commit: options.Pause}
	r.awaitEnd = func(ctx context.Context) error {
		if !options.Follow {
			return nil
		}
		return c.Wait(ctx, job)
	}
	count := 0
	r.handle = func(result *task.FetchResult) error {
		if !options.matches(result) {
			return nil
		}
		if err := handle(Cursor(r.taking), result); err != nil {
			return err
		}
		if count++; count == options.Limit {
			r.cursor = r.taking
			return errEnough
		}
		return nil
	}
	if err := r.run(ctx); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

// TakeOptions adjust Take.
type TakeOptions struct {
	Outcomes []task.Outcome
	Sites    []string
	// Limit is the most results to take, and Wait how long to wait for the first.
	Limit int
	Wait  time.Duration
}

// Take hands out some of a job's results as a member of a group, each with a receipt. Unless Acknowledge or
// KeepWorking gets that within 15 s, the result goes to a member again. done says that the group has read all of a finished job.
func (c *Client) Take(ctx context.Context, job, name string, options TakeOptions, handle func(at Cursor, receipt string, r *task.FetchResult) error) (done bool, _ error) {
	if err := broker.CheckJobName(job); err != nil {
		return false, err
	}
	group, err := c.broker.Results.JoinGroup(ctx, job, name, broker.ResultFilter{Outcomes: options.Outcomes, Sites: options.Sites})
	for began, left := time.Now(), options.Limit; err == nil; {
		var batch []broker.Leased
		batch, err = group.Fetch(ctx, left)
		for _, leased := range batch {
			result, err := c.decode(ctx, job, leased.Data)
			if err == nil {
				err = handle(Cursor(leased.Seq), leased.Receipt, result)
			}
			if err != nil {
				return false, err
			}
		}
		if left -= len(batch); left < options.Limit {
			if left == 0 || !group.MayHaveMore() || time.Since(began) > broker.GroupAckWait/5 {
				return false, err
			}
			continue
		}
		if done, err = c.drained(ctx, job, group); done || time.Since(began) >= options.Wait {
			return done, err
		}
	}
	return false, err
}

func (c *Client) drained(ctx context.Context, job string, group *broker.Group) (bool, error) {
	if done, err := c.done(ctx, job, new(silence)); !done || err != nil {
		return false, err
	}
	return group.Drained(ctx)
}

// Acknowledge tells a group that the results with these receipts are stored.
func (c *Client) Acknowledge(ctx context.Context, job, group string, receipts []string) error {
	return c.broker.Results.Settle(ctx, job, group, receipts, broker.Stored)
}

// KeepWorking gives the holder of some receipts another 15 s.
func (c *Client) KeepWorking(ctx context.Context, job, group string, receipts []string) error {
	return c.broker.Results.Settle(ctx, job, group, receipts, broker.Working)
}
