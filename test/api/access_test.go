package api

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

const tokens = `
- {name: viewer, token: a-token-that-only-reads, read_only: true}
- {name: team, token: a-token-for-some-jobs, jobs: [team-*]}
`

func TestTokens(t *testing.T) {
	t.Parallel()
	server := embedded(t, "--api-tokens", testenv.WriteFile(t, "tokens.yaml", tokens))
	server.Env = append(server.Env, "FETCHPOINT_API_TOKEN=")
	c, web := serve(t, server), testenv.StartWeb(t, 1, nil)
	viewer, team := c.with("a-token-that-only-reads"), c.with("a-token-for-some-jobs")
	c.add("private", web.Origins[0])
	team.add("team-a", web.Origins[0])

	described := decode[struct {
		Paths map[string]map[string]json.RawMessage
	}](c.with("").says(200, "GET /openapi.json", "", `"extract"`, `"final_url"`))
	equal(c, "there are calls", len(described.Paths) > 20, true)
	for path, methods := range described.Paths {
		for method := range methods {
			line := strings.ToUpper(method) + " " + regexp.MustCompile(`{\w+}`).ReplaceAllString(strings.Replace(path, "{job}", "private", 1), "1")
			for _, stranger := range []string{"", mainToken, c.token + "x"} {
				_, header := c.with(stranger).withHeader("Origin", "http://other.test").send(401, line, "")
				equal(c, "other pages may read "+line, header.Get("Access-Control-Allow-Origin"), "")
			}
			if method != "get" {
				viewer.send(403, line, "")
			}
			if strings.Contains(path, "{job}") || strings.Contains(path, "settings") || strings.Contains(path, "{site}") {
				team.send(403, line, "")
			}
		}
	}
	viewer.says(200, "GET /v1/token", "", `"read_only":true`)
	viewer.says(200, "GET /v1/jobs/private/results?follow=true&limit=1", "", `"outcome":"ok"`)
	viewer.send(403, "GET /v1/jobs/private/results?group=g", "")
	equal(c, "the team sees another job", strings.Contains(team.says(200, "GET /v1/status", "", "team-a"), "private"), false)
	team.says(200, "POST /v1/fetch", `{"url": "`+web.Origins[0]+`"}`, `"job":"api-team"`)
}

func TestTLSAndARestart(t *testing.T) {
	t.Parallel()
	cert, key := testenv.SelfSigned(t, "127.0.0.1")
	web, data, roots := testenv.StartWeb(t, 1, nil), filepath.Join(t.TempDir(), "jobs"), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(testenv.ReadFile(t, cert)))
	start := func() *caller {
		c := serve(t, embedded(t, "--data", data, "--tls-cert", cert, "--tls-key", key))
		c.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
		return c
	}
	c := start()
	c.add("kept", web.URLs(5)...)
	c.server.Kill()
	c = start()
	c.send(204, "POST /v1/jobs/kept/close", "")
	equal(c, "results", len(c.lines("/v1/jobs/kept/results?follow=true")), 5)
	c.server.Signal(syscall.SIGTERM)
	equal(c, "exit status", c.server.Wait(), 0)
}

func TestCopiesShareAFleet(t *testing.T) {
	t.Parallel()
	fleet, web := testenv.StartFleet(t), testenv.StartWeb(t, 1, nil)
	one, other := onFleet(t, fleet).withHeader("Idempotency-Key", "k"), onFleet(t, fleet).withHeader("Idempotency-Key", "k")
	one.add("shared", web.URLs(2)...)
	other.add("shared", web.URLs(2)...)
	_, header := one.send(202, "POST /v1/fetch?wait=0s", `{"url": "`+web.Origins[0]+`/one"}`)
	one.server.Kill()
	fleet.StartWorker()
	other.says(200, "GET "+header.Get("Location"), "", "/one</title>")
	equal(other, "tasks", other.job("shared").Total, 2)

	fleet.NATS.Kill()
	other.await("the outage is told", func() bool {
		response := other.open("GET /v1/status", nil)
		defer response.Body.Close()
		return response.StatusCode == http.StatusServiceUnavailable
	})
}
