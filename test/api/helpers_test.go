// Package api tests `seeder serve` over real HTTP, embedded and on a fleet, and its console in Chromium.
package api

import (
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/command/api"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("test.parallel", "4")) // the tests mostly wait
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const mainToken = "the-main-token-of-this-test"

// caller uses one server with one token.
type caller struct {
	*testing.T
	url, token string
	server     *testenv.Process
	// fleet is nil for an embedded server.
	fleet  *testenv.Fleet
	header http.Header
	client *http.Client
}

func serve(t *testing.T, p *testenv.Process) *caller {
	p.Env = append([]string{"FETCHPOINT_API_TOKEN=" + mainToken}, p.Env...)
	p.Start(t)
	testenv.Eventually(t, "the server prints its address", func() bool { return strings.Contains(p.Stdout.String(), "\n") || p.Exited() })
	url, token, made := strings.Cut(strings.TrimSpace(p.Stdout.String()), "#token=")
	if !made {
		token = mainToken
	}
	if url == "" {
		t.Fatal("the server has ended")
	}
	return &caller{T: t, url: strings.TrimSuffix(url, "/"), token: token, server: p, client: &http.Client{Transport: new(http.Transport), Timeout: testenv.Patience}}
}

func embedded(t *testing.T, args ...string) *testenv.Process {
	p := testenv.Seeder(t, t.TempDir(), append([]string{"serve", "--listen", "127.0.0.1:0", "--allow-net", "loopback"}, args...)...)
	p.Env = append(p.Env, "FETCHPOINT_NATS=", "FETCHPOINT_DATA=")
	return p
}

func onFleet(t *testing.T, fleet *testenv.Fleet) *caller {
	c := serve(t, fleet.Seeder("serve", "--listen", "127.0.0.1:0"))
	c.fleet = fleet
	return c
}

func (c *caller) with(token string) *caller {
	other := *c
	other.token = token
	return &other
}

func (c *caller) withHeader(name, value string) *caller {
	other := *c
	other.header = http.Header{name: {value}}
	return &other
}

func (c *caller) open(line string, body io.Reader) *http.Response {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(c.Context(), method, c.url+path, body))
	if c.header != nil {
		request.Header = c.header.Clone()
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	return must(c.client.Do(request))
}

// send takes a method and a path, and checks the status.
func (c *caller) send(status int, line, body string) (string, http.Header) {
	c.Helper()
	response := c.open(line, strings.NewReader(body))
	defer response.Body.Close()
	text := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != status {
		c.Fatalf("%s: status %d, not %d: %.500s", line, response.StatusCode, status, text)
	}
	return text, response.Header
}

// says also checks that the answer has some parts.
func (c *caller) says(status int, line, body string, parts ...string) string {
	c.Helper()
	text, _ := c.send(status, line, body)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.Errorf("%s: %q is not in %.1500s", line, part, text)
		}
	}
	return text
}

func decode[T any](text string) (value T) {
	must(0, json.Unmarshal([]byte(text), &value))
	return value
}

// line is what the API adds to a result, with enough to tell it.
type line struct {
	Cursor                    uint64
	Receipt, ID, URL, Outcome string
}

func (c *caller) lines(path string) (lines []line) {
	c.Helper()
	for text := range strings.Lines(c.says(200, "GET "+path, "")) {
		lines = append(lines, decode[line](text))
	}
	return lines
}

func (c *caller) job(name string) *client.JobStatus {
	c.Helper()
	return decode[api.Overview](c.says(200, "GET /v1/jobs/"+name, "")).Jobs[0]
}

func (c *caller) await(what string, holds func() bool) {
	c.Helper()
	testenv.Eventually(c, what, holds)
}

func (c *caller) awaitText(path, part string) {
	c.Helper()
	c.await(path+" has "+part, func() bool { return strings.Contains(c.says(200, "GET "+path, ""), part) })
}

func (c *caller) add(job string, urls ...string) {
	c.Helper()
	c.send(200, "POST /v1/jobs/"+job+"/tasks", strings.Join(urls, "\n"))
}

func equal[T comparable](c *caller, what string, got, want T) {
	c.Helper()
	if got != want {
		c.Errorf("%s: %v, not %v", what, got, want)
	}
}
