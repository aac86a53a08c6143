package client

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/broker"
)

// SiteFailures counts the failures of one site with one kind of error and status.
type SiteFailures = broker.SiteFailures

// FailureList is some of a job's stored failures, by site, the commonest first.
type FailureList struct {
	Failures []SiteFailures `json:"failures"`
	More     bool           `json:"more"`
	// The counts cover the first Read of Total failures. Each call reads on for a moment.
	Read  int64 `json:"read"`
	Total int64 `json:"total"`
}

const (
	failureReading = 400 * time.Millisecond
	countedJobs    = 8
)

// failureCache keeps the counts of the jobs that were last asked about.
type failureCache struct {
	mu   sync.Mutex
	jobs []*jobFailures
}

type jobFailures struct {
	job string
	// turn is held by whoever uses counts.
	turn   chan struct{}
	counts broker.FailureCounts
}

func (f *failureCache) of(job string) *jobFailures {
	f.mu.Lock()
	defer f.mu.Unlock()
	entry := &jobFailures{job: job, turn: make(chan struct{}, 1)}
	if i := slices.IndexFunc(f.jobs, func(known *jobFailures) bool { return known.job == job }); i >= 0 {
		entry = f.jobs[i]
		f.jobs = slices.Delete(f.jobs, i, i+1)
	}
	f.jobs = slices.Insert(f.jobs[:min(len(f.jobs), countedJobs-1)], 0, entry)
	return entry
}

// Failures returns a page of a job's failures by site and status. search narrows them to the sites whose names contain it.
func (c *Client) Failures(ctx context.Context, job, search string, offset, limit int) (*FailureList, error) {
	if _, err := c.broker.Jobs.Get(ctx, job); err != nil {
		return nil, err
	}
	entry := c.failures.of(job)
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := c.broker.Results.CountFailures(ctx, job, &entry.counts, failureReading); err != nil {
		return nil, err
	}
	rows := slices.DeleteFunc(entry.counts.Rows(), func(row *SiteFailures) bool { return !strings.Contains(row.Site, search) })
	list := &FailureList{Failures: []SiteFailures{}, More: len(rows) > offset+limit, Read: entry.counts.Read, Total: entry.counts.Total}
	for _, row := range rows[min(offset, len(rows)):min(offset+limit, len(rows))] {
		list.Failures = append(list.Failures, *row)
	}
	return list, nil
}
