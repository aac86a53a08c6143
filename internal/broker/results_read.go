package broker

import (
	"context"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// ResultFilter selects results. An empty list matches all.
type ResultFilter struct {
	Outcomes []task.Outcome
	Sites    []string
}

func (rs Results) resultSubjects(job string, filter ResultFilter) (subjects []string) {
	if len(filter.Outcomes)+len(filter.Sites) == 0 {
		return nil
	}
	outcomes, sites := []task.Outcome{"*"}, []string{">"}
	if len(filter.Outcomes) > 0 {
		outcomes = filter.Outcomes
	}
	if len(filter.Sites) > 0 {
		sites = nil
		for _, site := range filter.Sites {
			sites = append(sites, task.EscapeSite(site))
		}
	}
	seen := map[string]bool{}
	for _, outcome := range outcomes {
		for _, site := range sites {
			if subject := rs.subject(string(resultsStream), job, string(outcome), site); !seen[subject] {
				seen[subject] = true
				subjects = append(subjects, subject)
			}
		}
	}
	return subjects
}

// Tail reads a job's results after a sequence, and waits for more.
func (rs Results) Tail(ctx context.Context, job string, filter ResultFilter, after uint64) *Tail {
	return rs.tail(ctx, rs.streamOf(resultsStream, job), rs.resultSubjects(job, filter), after, false)
}

// Skim visits the headers of a job's stored results that come after one sequence, up to another.
func (rs Results) Skim(ctx context.Context, job string, filter ResultFilter, after, upTo uint64, visit func(Delivery)) error {
	return rs.skim(ctx, rs.streamOf(resultsStream, job), rs.resultSubjects(job, filter), after, upTo, visit)
}

// Last returns the sequence of the last stored result that matches, or zero.
func (rs Results) Last(ctx context.Context, job string, filter ResultFilter) (uint64, error) {
	return rs.last(ctx, rs.streamOf(resultsStream, job), rs.resultSubjects(job, filter))
}

// Ever counts a job's results, with those that have been removed.
func (rs Results) Ever(ctx context.Context, job string) (uint64, error) {
	info, err := rs.info(ctx, rs.streamOf(resultsStream, job))
	if info == nil || err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}

// Get returns the result at a sequence, or nil.
func (rs Results) Get(ctx context.Context, job string, seq uint64) (*Message, error) {
	return rs.get(ctx, rs.streamOf(resultsStream, job), query{Seq: max(seq, 1)})
}

// Delete removes some results, in ascending order, for their only reader.
func (rs Results) Delete(ctx context.Context, job string, seqs []uint64) error {
	stream := rs.streamOf(resultsStream, job)
	front, err := rs.deleteFront(ctx, stream, seqs)
	for i := front; i < len(seqs) && err == nil; i++ {
		err = rs.delete(ctx, stream, seqs[i])
	}
	return err
}

// CountSite counts a job's stored results on one site.
func (rs Results) CountSite(ctx context.Context, job, site string) (total int64, _ error) {
	counts, err := rs.subjects(ctx, rs.streamOf(resultsStream, job), rs.resultSubjects(job, ResultFilter{Sites: []string{site}})[0])
	for _, count := range counts {
		total += int64(count)
	}
	return total, err
}
