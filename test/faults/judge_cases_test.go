package faults

import (
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func TestTheJudgeFindsEachBrokenPromise(t *testing.T) {
	at := func(ms int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(ms) * time.Millisecond) }
	visit := func(method, target, worker string, ms int) testenv.Visit {
		return testenv.Visit{Host: "a", Method: method, Target: target, Header: http.Header{workerHeader: {worker}}, Arrived: at(ms), Answered: at(ms + 10)}
	}
	ok := func(id string) *task.FetchResult {
		return &task.FetchResult{ID: id, Outcome: task.OK, Page: &task.Page{Body: []byte(id), Charset: "utf-8"}}
	}
	add := func(visits ...testenv.Visit) func(*record) {
		return func(r *record) { r.visits = append(r.visits, visits...) }
	}
	for name, c := range map[string]struct {
		spoil func(*record)
		want  string
	}{
		"a sound run":               {func(*record) {}, ""},
		"a missing result":          {func(r *record) { r.results = r.results[:1] }, lost},
		"a second result":           {func(r *record) { r.results = append(r.results, ok("get")) }, printedTwice},
		"a result of no task":       {func(r *record) { r.results = append(r.results, ok("other")) }, wrongResult},
		"another page's text":       {func(r *record) { r.results[0].Page.Body = []byte("x") }, wrongResult},
		"an interrupted GET":        {func(r *record) { r.results[0].Fail(task.Errorf(task.KindInterrupted, "")) }, wrongResult},
		"an interrupted POST":       {func(r *record) { r.results[1].Fail(task.Errorf(task.KindInterrupted, "")) }, ""},
		"a gap of just the delay":   {add(visit("GET", "/x", "w1", 1110)), ""},
		"a gap a millisecond short": {add(visit("GET", "/x", "w1", 1109)), tooSoon},
		"a repeated POST":           {add(visit("POST", "/post", "w1", 2000)), postedTwice},
		"a request in a pause":      {func(r *record) { r.refusals = []refusal{{"a", at(10), at(1001)}} }, pauseIgnored},
		"a stall":                   {func(r *record) { r.incidents[0].back = at(-31_000) }, slowToResume},
		"no work after a fault":     {func(r *record) { r.incidents[0].back = at(5000) }, slowToResume},
		"one late request":          {add(visit("GET", "/x", "frozen", 1050)), ""},
		"a request after that one":  {add(visit("GET", "/x", "frozen", 1200), visit("GET", "/y", "w1", 1220)), ""},
		"two late requests":         {add(visit("GET", "/x", "frozen", 1050), visit("GET", "/y", "frozen", 1070)), tooSoon},
		"long after the waking":     {add(visit("GET", "/x", "w1", 3000), visit("GET", "/y", "frozen", 3020)), tooSoon},
	} {
		r := &record{
			delay: 100 * time.Millisecond, sites: map[string]site{"a": {tokens: 1}},
			orders: []order{
				{id: "get", host: "a", target: "/get", page: "get", given: at(-5)},
				{id: "post", host: "a", target: "/post", page: "post", post: true, given: at(-5)},
			},
			incidents: []incident{{kind: "a fault", back: at(-10)}}, freezes: []freeze{{"frozen", at(1040)}},
			visits:  []testenv.Visit{visit("GET", "/get", "w1", 0), visit("POST", "/post", "w1", 1000)},
			results: []*task.FetchResult{ok("get"), ok("post")},
		}
		c.spoil(r)
		v := newVerdict()
		v.judge(r)
		if got := slices.Collect(maps.Keys(v.breaches)); !slices.Equal(got, slices.DeleteFunc([]string{c.want}, func(s string) bool { return s == "" })) {
			t.Errorf("%s: found %v, want %q", name, v.breaches, c.want)
		}
	}
}
