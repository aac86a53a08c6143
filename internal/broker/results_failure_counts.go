package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// SiteFailures counts the failures of one site with one kind of error and status.
type SiteFailures struct {
	Site    string       `json:"site"`
	Outcome task.Outcome `json:"outcome"`
	Kind    task.Kind    `json:"kind"`
	// Status is zero if there was no response.
	Status int   `json:"status"`
	Count  int64 `json:"count"`
	// URL and Message are those of the first, whose place among the job's results is Cursor.
	URL     string `json:"url"`
	Message string `json:"message"`
	Cursor  uint64 `json:"cursor"`
}

// FailureCounts counts a job's failures by site, in bounded memory. The zero value has read none.
type FailureCounts struct {
	// Read counts the failures so far, of Total that are stored.
	Read, Total int64

	created time.Time
	// The failures up to after have been read, and deleted of the stream's were gone by then.
	after, deleted uint64
	rows           map[failureRow]*SiteFailures
}

type failureRow struct {
	site   string
	kind   task.Kind
	status int
}

// maxFailureRows is where the rarer half is forgotten. A site with a noticeable share of the failures is never among those.
const maxFailureRows = 20_000

// CountFailures reads on, for about as long as it may. It starts anew if failures have been retried or have expired.
func (rs Results) CountFailures(ctx context.Context, job string, counts *FailureCounts, budget time.Duration) error {
	stream, began := rs.streamOf(failedStream, job), time.Now()
	info, err := rs.info(ctx, stream)
	if info == nil || err != nil {
		*counts = FailureCounts{}
		return err
	}
	if deleted := info.State.LastSeq - info.State.Msgs; !info.Created.Equal(counts.created) || deleted != counts.deleted {
		*counts = FailureCounts{created: info.Created, deleted: deleted, rows: map[failureRow]*SiteFailures{}}
	}
	counts.Total = int64(info.State.Msgs)
	for counts.after < info.State.LastSeq && time.Since(began) < budget {
		messages, _, err := rs.batch(ctx, stream, ">", counts.after+1, batchMessages)
		if len(messages) == 0 {
			return err
		}
		for _, m := range messages {
			counts.add(strings.TrimPrefix(m.Subject, rs.subject(string(failedStream), job, "")), m)
		}
	}
	counts.Total = max(counts.Total, counts.Read)
	return nil
}

func (c *FailureCounts) add(outcomeAndKind string, m *Message) {
	var f Failure
	_ = msgpack.Unmarshal(m.Data, &f) // one that is garbled counts under no site
	outcome, kind, _ := strings.Cut(outcomeAndKind, ".")
	key := failureRow{f.Site, task.Kind(task.UnescapeSite(kind)), f.Status}
	if c.rows[key] == nil {
		if len(c.rows) >= maxFailureRows {
			for _, rare := range c.Rows()[maxFailureRows/2:] {
				delete(c.rows, failureRow{rare.Site, rare.Kind, rare.Status})
			}
		}
		c.rows[key] = &SiteFailures{Site: f.Site, Outcome: task.Outcome(outcome), Kind: key.kind, Status: f.Status, URL: f.URL, Message: f.Message, Cursor: f.Result}
	}
	c.rows[key].Count++
	c.after, c.Read = m.Seq, c.Read+1
}

// Rows returns the counts, the highest first. They change with the next CountFailures.
func (c *FailureCounts) Rows() []*SiteFailures {
	return slices.SortedFunc(maps.Values(c.rows), func(a, b *SiteFailures) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cursor, b.Cursor))
	})
}
