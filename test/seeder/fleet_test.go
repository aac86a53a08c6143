package seeder

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

// member is a user of a shared fleet, with a job and sites that no other test uses.
type member struct {
	*user
	fleet  *testenv.Fleet
	client *client.Client
	job    string
}

func TestOnAFleet(t *testing.T) {
	t.Parallel()
	fleet := startFleet(t)
	for range 3 {
		fleet.StartWorker()
	}
	for name, test := range map[string]func(*member){
		"follow":        followStartsFirst,
		"add-file":      anInterruptedAddOfAFile,
		"add-pipe":      anInterruptedAddOfAPipe,
		"results-file":  interruptedResultsResume,
		"fetch":         fetchThroughTheFleet,
		"open":          anOpenJobOutlastsLulls,
		"group":         aKilledMemberLosesNothing,
		"group-file":    aGroupResumesItsFile,
		"keep-age":      resultsExpireByAge,
		"keep-acked":    aSteadyLoadTakesFlatDisk,
		"crawl":         aCrawlFetchesEachURLOnce,
		"endless":       anEndlessCrawlEnds,
		"redirects":     redirectsReachTheSamePages,
		"budget":        sitesShareABudget,
		"gone":          pagesThatAreGoneAreNamed,
		"sitemaps":      workersReadSitemaps,
		"since":         sinceWorksDayAfterDay,
		"since-crawl":   sinceWorksInACrawl,
		"control":       controlStallsNoOtherJob,
		"cancel-add":    cancelStopsAnAdd,
		"retry":         retrySupersedesFailures,
		"sites":         applyChangesOnlyWhatItNames,
		"node":          nodePublishesAndConsumes,
		"recipe-weekly": recipeWeekly,
		"recipe-always": recipeService,
	} {
		t.Run(name, func(t *testing.T) { test(join(t, fleet, name)) })
	}
}

func startFleet(t *testing.T) *testenv.Fleet {
	fleet := testenv.StartFleet(t)
	fleet.ApplySites("defaults: {delay: 0}")
	return fleet
}

func join(t *testing.T, fleet *testenv.Fleet, job string) *member {
	m := &member{user: alone(t), fleet: fleet, job: job}
	m.env = append(m.env, fleet.Env...)
	m.client = must(client.Connect(t.Context(), client.Config{URL: fleet.NATS.URL()}))
	t.Cleanup(m.client.Close)
	return m
}

// on puts the member's job into a command, after its first word.
func (m *member) on(command string) string {
	name, rest, _ := strings.Cut(command, " ")
	return name + " --job " + m.job + " " + rest
}

var sitesTaken atomic.Int32

// web serves sites that no other member has.
func (m *member) web(sites int, handler http.HandlerFunc) *testenv.Web {
	end := int(sitesTaken.Add(int32(sites)))%200 + 10
	web := testenv.StartWeb(m, end, handler)
	web.Hosts, web.Origins = web.Hosts[end-sites:], web.Origins[end-sites:]
	return web
}

// add queues URLs in the member's job.
func (m *member) add(urls ...string) {
	must(m.client.Add(m.Context(), m.job, client.URLs(urls...), client.AddOptions{}))
}

// status is empty until the job exists.
func (m *member) status() *client.JobStatus {
	status, err := m.client.Status(m.Context(), m.job)
	if err != nil {
		return new(client.JobStatus)
	}
	return status.Jobs[0]
}

func (m *member) awaitDone(tasks int) {
	m.Helper()
	m.await("the tasks are done", func() bool { s := m.status(); return s.Done == int64(tasks) && s.Left == 0 })
}
