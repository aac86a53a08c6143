package client

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// The errors of a repeated AddOptions.Key.
var (
	ErrKeyInUse  = errors.New("another call with this key is in progress")
	ErrKeyReused = errors.New("this key was used for other tasks")
)

// addOnce names its run after the key, so that two calls can never both have one. A finished run leaves a receipt.
func (c *Client) addOnce(ctx context.Context, name string, source Source, options AddOptions) (Added, error) {
	if err := broker.CheckJobName(name); err != nil {
		return Added{}, err
	}
	job, err := c.broker.Jobs.Get(ctx, name)
	if errors.Is(err, ErrNoJob) {
		if err = c.OpenJob(ctx, name, options.Retention); err == nil {
			job, err = c.broker.Jobs.Get(ctx, name)
		}
	}
	if err != nil {
		return Added{}, err
	}
	id := fmt.Sprintf("%x", xxh3.HashString128(fmt.Sprint(job.Created.UnixNano(), " ", options.Key)).Bytes())[:20]
	if receipt, err := c.broker.Runs.Receipt(ctx, name, id); err != nil {
		return Added{}, err
	} else if receipt != nil {
		return c.repeated(ctx, name, id, source, receipt)
	}
	options.Open = true
	s, err := c.beginSeeding(ctx, name, source, options, id)
	if errors.Is(err, broker.ErrChanged) {
		return Added{}, ErrKeyInUse
	} else if err != nil {
		return Added{}, err
	}
	if err = s.seed(ctx); err == nil {
		err = c.broker.Runs.SaveReceipt(ctx, s.run, broker.Receipt{Tasks: s.run.Tasks, Rejected: s.window.rejected, Digest: s.window.digest})
	}
	if err == nil {
		err = c.broker.Runs.Drop(ctx, s.run)
	}
	return s.added(), err
}

func (c *Client) repeated(ctx context.Context, job, run string, source Source, receipt *broker.Receipt) (Added, error) {
	var digest uint64
	for {
		t, err := source.Next()
		switch {
		case err == nil:
			digest = digestWith(digest, t)
		case !errors.Is(err, io.EOF):
			return Added{}, err
		case digest != receipt.Digest:
			return Added{}, ErrKeyReused
		default: // the first call may have ended just after its receipt
			err = c.broker.Runs.DropMatching(ctx, job, func(left *broker.Run) bool { return left.ID == run && left.Lapsed })
			return Added{Tasks: receipt.Tasks, Rejected: receipt.Rejected, Repeated: true}, err
		}
	}
}
