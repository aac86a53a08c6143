package deploy

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

type service struct {
	Entrypoint, Command []string
	Environment         map[string]string
	Healthcheck         struct{ Test []string }
}

// localCompose runs services as processes, with loopback and free ports for the containers' network.
type localCompose struct {
	Services map[string]service

	t     *testing.T
	ports map[string]int
	local *strings.Replacer
}

func readCompose(t *testing.T) *localCompose {
	c := &localCompose{t: t, ports: map[string]int{}}
	must(t, yaml.Unmarshal([]byte(projectFile(t, "docker-compose.yml")), c))
	pairs := []string{
		"//nats:", "//127.0.0.1:", "//redis:", "//127.0.0.1:", "0.0.0.0", "127.0.0.1",
		"/data", t.TempDir(), "/etc/fetchpoint", projectPath("deployments/nats"), "${FETCHPOINT_ALLOW_NET:-}", "loopback", "${FETCHPOINT_API_TOKEN:-}", "",
	}
	for _, port := range []string{"4222", "8222", "6379", "9420", "8420", "8421"} {
		c.ports[port] = testenv.FreePort(t)
		pairs = append(pairs, port, strconv.Itoa(c.ports[port]))
	}
	c.local = strings.NewReplacer(pairs...)
	return c
}

func (c *localCompose) exec(name string, command ...string) *testenv.Process {
	p := &testenv.Process{Path: command[0], Dir: c.t.TempDir()}
	switch p.Path {
	case "nats-server":
		p.Path = testenv.NATSServer(c.t)
	case "worker", "seeder":
		p.Path = testenv.Build(c.t, "./cmd/"+p.Path)
	}
	for _, arg := range command[1:] {
		p.Args = append(p.Args, c.local.Replace(arg))
	}
	for variable, value := range c.Services[name].Environment {
		p.Env = append(p.Env, variable+"="+c.local.Replace(value))
	}
	return p
}

func (c *localCompose) healthy(name string) bool {
	return c.exec(name, c.Services[name].Healthcheck.Test[1:]...).Start(c.t).Wait() == 0
}

func (c *localCompose) up(name, port string) *testenv.Process {
	p := c.exec(name, c.Services[name].Command...).Start(c.t)
	p.AwaitPort(c.ports[port])
	if c.Services[name].Healthcheck.Test != nil {
		testenv.Eventually(c.t, name+" is healthy", func() bool { return c.healthy(name) })
	}
	return p
}

func TestComposeServicesFetch(t *testing.T) {
	t.Parallel()
	c := readCompose(t)
	c.up("nats", "4222")
	checkSyncs(t, c.ports["8222"])
	redis, worker := c.up("redis", "6379"), c.up("worker", "9420")
	c.up("ui", "8420")

	urls := testenv.StartWeb(t, 3, nil).URLs(2)
	seeder := c.exec("seeder", append(c.Services["seeder"].Entrypoint, "fetch", "--job", "prices", "-")...)
	seeder.Stdin = strings.NewReader(strings.Join(urls, "\n"))
	checkResults(t, urls, seeder.Run(t, 0))
	testenv.Eventually(t, "the metrics count the results", func() bool {
		_, metrics := get(t, c.local.Replace("http://127.0.0.1:9420/metrics"), "")
		return strings.Contains(metrics, `fetchpoint_results_total{fleet="fetchpoint",outcome="ok"} 6`+"\n")
	})
	if status, body := get(t, c.local.Replace("http://127.0.0.1:8420/status.json"), ""); status != http.StatusOK || !strings.Contains(body, `"fleet":"fetchpoint"`) {
		t.Errorf("the status page answers %d: %s", status, body)
	}

	serve := c.up("serve", "8421")
	if status, _ := get(t, c.local.Replace("http://127.0.0.1:8421/v1/status"), ""); status != http.StatusUnauthorized {
		t.Errorf("without a token, the API answers %d", status)
	}
	testenv.Eventually(t, "the log has a token", func() bool { return strings.Contains(serve.Stdout.String(), "#token=") })

	redis.Kill()
	testenv.Eventually(t, "the worker is unhealthy without Redis", func() bool { return !c.healthy("worker") })
	c.up("redis", "6379")
	testenv.Eventually(t, "the worker is healthy again", func() bool { return c.healthy("worker") })
	if worker.Signal(syscall.SIGTERM); worker.Wait() != 0 {
		t.Error("the worker did not stop cleanly")
	}
	for line := range strings.Lines(worker.Stderr.String()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
}
