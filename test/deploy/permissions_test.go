package deploy

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func TestPermissionsExample(t *testing.T) {
	t.Parallel()
	fleet := secureFleet(t, []string{"-c", projectPath("deployments/nats/permissions.conf")},
		[]string{"NATS_OPERATOR_PASSWORD=word", "NATS_WORKER_PASSWORD=word", "NATS_SEEDER_PASSWORD=word", "NATS_CONSUMER_PASSWORD=word"}, nil)
	url := func(user string) string { return "nats://" + user + ":word@" + testenv.Address(fleet.NATS.Port) }
	as := func(user string) *testenv.Fleet { return with(fleet, "FETCHPOINT_NATS="+url(user)) }
	operator, seeder, consumer := as("operator"), as("seeder"), as("consumer")
	as("worker").StartWorker()
	operator.ApplySites("defaults: {delay: 123ms}")
	operator.Run(0, "open", "--job", "j")

	urls := testenv.StartWeb(t, 2, nil).URLs(2)
	follower := consumer.Seeder("results", "--job", "j", "--follow").Start(t)
	seeder.Run(0, append([]string{"add", "--job", "j"}, urls...)...)
	seeder.Run(0, "close", "--job", "j")
	seeder.Run(0, "status", "--job", "j", "--wait")
	if follower.Wait() != 0 {
		t.Error("the consumer could not follow")
	}
	checkResults(t, urls, follower.Stdout.String())
	checkResults(t, urls, consumer.Run(0, "results", "--job", "j"))
	checkResults(t, urls, consumer.Run(0, "results", "--job", "j", "--group", "g"))
	checkResults(t, nil, consumer.Run(0, "results", "--job", "j", "--group", "g"))
	consumer.Run(0, "status")

	checkRefused(t, consumer.Seeder("add", "--job", "j", urls[0]), "may not")
	checkRefused(t, seeder.Seeder("add", "--job", "new", urls[0]), "may not")
	checkRefused(t, seeder.Seeder("sites", "apply", testenv.WriteFile(t, "sites.yaml", "defaults: {delay: 0}")), "may not")
	checkRefused(t, seeder.Seeder("sites", "rm", "defaults"), "may not")

	detours := map[string]string{
		"$KV.FETCHPOINT_SITES.defaults":                         "delay: 0",
		"$JS.API.STREAM.CREATE.FETCHPOINT_RESULTS_x":            `{"name":"FETCHPOINT_RESULTS_x","subjects":["fetchpoint.state.x.since.a"],"republish":{"src":">","dest":"$KV.FETCHPOINT_SITES.defaults"}}`,
		"$JS.API.STREAM.CREATE.COPY":                            `{"name":"COPY","sources":[{"name":"KV_FETCHPOINT_SITES"}]}`,
		"$JS.API.STREAM.UPDATE.KV_FETCHPOINT_SITES":             `{"name":"KV_FETCHPOINT_SITES","sources":[{"name":"FETCHPOINT_TASKS"}]}`,
		"$JS.API.STREAM.PURGE.KV_FETCHPOINT_SITES":              "",
		"$JS.API.STREAM.DELETE.KV_FETCHPOINT_SITES":             "",
		"$JS.API.STREAM.RESTORE.KV_FETCHPOINT_SITES":            "",
		"$JS.API.STREAM.MSG.DELETE.KV_FETCHPOINT_SITES":         `{"seq":1}`,
		"$JS.API.CONSUMER.CREATE.KV_FETCHPOINT_SITES.c":         "",
		"$JS.API.CONSUMER.DURABLE.CREATE.KV_FETCHPOINT_SITES.c": "",
	}
	for subject, body := range detours {
		checkDenied(t, url("seeder"), subject, body)
		checkDenied(t, url("consumer"), subject, body)
	}
	checkDenied(t, url("consumer"), "fetchpoint.tasks.j.site", `{"url":"`+urls[0]+`"}`)
	if settings := operator.Run(0, "sites", "show"); !strings.Contains(settings, "123ms") {
		t.Errorf("the settings have changed:\n%s", settings)
	}

	// The limit that docs/security.md states: NATS checks no reply subject.
	conn, _ := connect(t, url("consumer"))
	must(t, conn.PublishRequest("$JS.API.STREAM.INFO.FETCHPOINT_TASKS", "$KV.FETCHPOINT_SITES.reply", nil))
	_, js := connect(t, url("operator"))
	sites, err := js.KeyValue(t.Context(), "FETCHPOINT_SITES")
	must(t, err)
	testenv.Eventually(t, "the reply is stored", func() bool {
		_, err := sites.Get(t.Context(), "reply")
		return err == nil
	})
}

func checkDenied(t *testing.T, url, subject, body string) {
	t.Helper()
	conn, _ := connect(t, url, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	defer conn.Close()
	must(t, conn.PublishRequest(subject, conn.NewInbox(), []byte(body)))
	must(t, conn.FlushTimeout(time.Minute))
	if !errors.Is(conn.LastError(), nats.ErrPermissionViolation) {
		t.Errorf("%s may publish to %s", url, subject)
	}
}
