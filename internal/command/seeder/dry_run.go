package seeder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
)

type siteLoad struct {
	name    string
	tasks   int64
	seconds float64
	pace    string
}

// dryRun lists the input's sites, slowest first.
func (s *seeder) dryRun(ctx context.Context, source client.Source, table *sites.Table) error {
	counts := map[string]*int64{}
	var total, invalid int64
	for ; ctx.Err() == nil; total++ {
		t, err := source.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		u, err := t.Validate()
		if t.State.Rejected != "" {
			err = errors.New(t.State.Rejected)
		}
		if err == nil {
			site := u.Site()
			if counts[site] == nil {
				counts[strings.Clone(site)] = new(int64) // the name would keep its whole line alive
			}
			*counts[site]++
			continue
		}
		invalid++
		if invalid <= shownRejections {
			s.console.warn("%v", err)
		}
	}
	loads, err := siteLoads(counts, table)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	rows := make([][]string, len(loads))
	for i, load := range loads {
		rows[i] = []string{load.name, humanize.Comma(load.tasks), durationText(load.seconds), load.pace}
	}
	if err := s.console.draw(s.table("SITE\tTASKS\tAT LEAST\tPACE", rows)); err != nil {
		return err
	}
	summary := fmt.Sprintf("%s on %s, %s invalid.", counted(total, "task"), counted(int64(len(counts)), "site"), humanize.Comma(invalid))
	if len(loads) > 0 {
		summary += fmt.Sprintf(" The slowest is %s: %s of delays, plus its response times.", loads[0].name, durationText(loads[0].seconds))
	}
	s.console.say("%s", summary)
	return nil
}

func siteLoads(counts map[string]*int64, table *sites.Table) ([]*siteLoad, error) {
	loads := map[string]*siteLoad{}
	for site, tasks := range counts {
		settings := table.Written(site)
		if settings == nil {
			_, err := table.For(site)
			return nil, err
		}
		if settings.Budget != "" {
			site = "@" + settings.Budget
		}
		delay, tokens := settings.Pace()
		if loads[site] == nil {
			loads[site] = &siteLoad{name: site, pace: fmt.Sprintf("delay %s, concurrency %d", delay, tokens)}
		}
		load := loads[site]
		load.tasks += *tasks
		load.seconds = delay.Seconds() * float64((load.tasks-1)/int64(tokens))
	}
	return slices.SortedFunc(maps.Values(loads), func(a, b *siteLoad) int {
		return cmp.Or(cmp.Compare(b.seconds, a.seconds), cmp.Compare(b.tasks, a.tasks), cmp.Compare(a.name, b.name))
	}), nil
}
