package leader

import "github.com/fetchpoint/fetchpoint/internal/broker"

const (
	// idleVisits is how many jobs a round of a duty takes in turn, besides those that are busy.
	idleVisits = 20
	// busyRounds is how long a job counts as busy after its number of tasks has changed.
	busyRounds = 3
)

// rota picks the jobs for each round of a duty, so that thousands of idle jobs cost no more than a few.
type rota struct {
	jobs map[string]jobWatch
	// next is the place of the first job to take in turn.
	next int
}

type jobWatch struct {
	tasks    int64
	busyLeft int
}

// pick takes all jobs, in a steady order, and their scheduled tasks.
func (r *rota) pick(jobs []*broker.Job, tasks map[string]int64) (picked []*broker.Job) {
	before := r.jobs
	r.jobs = make(map[string]jobWatch, len(jobs))
	if r.next >= len(jobs) {
		r.next = 0
	}
	for i, job := range jobs {
		watch, known := before[job.Name]
		if known && watch.tasks != tasks[job.Name] {
			watch.busyLeft = busyRounds
		}
		if watch.busyLeft > 0 || r.next <= i && i < r.next+idleVisits {
			picked = append(picked, job)
		}
		r.jobs[job.Name] = jobWatch{tasks[job.Name], max(watch.busyLeft-1, 0)}
	}
	r.next += idleVisits
	return picked
}
