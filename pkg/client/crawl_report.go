package client

import (
	"context"
	"slices"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/frontier"
)

// Omissions count the links that crawls have not followed, by reason.
type Omissions = frontier.Report

// Tally counts the URLs with one reason, and shows a few.
type Tally = frontier.Tally

// CrawlReport says what the crawls and sitemaps of a finished job or run have left out.
type CrawlReport struct {
	Omissions
	// Unreached are the pages that the run named by AddOptions.Since had found, and this one has not.
	// It is empty for a reader that did not see every result.
	Unreached []string
}

// report calls ReadOptions.Crawled. sawAll says that every result has been read.
func (r *reading) report(ctx context.Context, sawAll bool) error {
	if r.options.Crawled == nil {
		return nil
	}
	omissions, err := r.broker.Frontiers.Report(ctx, r.job, r.prefix)
	if err != nil {
		return err
	}
	report := &CrawlReport{Omissions: *omissions}
	if sawAll {
		if report.Unreached, err = r.unreached(ctx); err != nil {
			return err
		}
	}
	r.options.Crawled(report)
	return nil
}

func (r *reading) unreached(ctx context.Context) (urls []string, err error) {
	sets := map[string]*frontier.Set{}
	err = r.broker.State.EachEarlier(ctx, r.job, r.prefix, func(run, url string) (err error) {
		if r.hasSeen(frontier.Key(run, url)) {
			return nil
		}
		if sets[run] == nil { // it may be a seed now, whose key says nothing of its URL
			if sets[run], err = r.broker.Frontiers.Load(ctx, r.job, run); err != nil {
				return err
			}
		}
		if !sets[run].Has(url) {
			urls = append(urls, url)
		}
		return nil
	})
	slices.Sort(urls)
	return slices.Compact(urls), err
}

func (r *reading) hasSeen(key string) bool {
	for round := range r.lastRound + 1 {
		if r.seen.Has(broker.ResultID(key, round)) {
			return true
		}
	}
	return false
}
