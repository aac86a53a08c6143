package webdriver_test

import (
	"bufio"
	"bytes"
	"image/png"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/webdriver"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func startChromedriver(t *testing.T) (endpoint string, pid int) {
	if _, err := exec.LookPath("chromedriver"); err != nil {
		t.Skip(err)
	}
	// It picks a port that is free on IPv6, and gives up if that one is taken on IPv4.
	for range 10 {
		if endpoint, pid = tryChromedriver(t); endpoint != "" {
			return endpoint, pid
		}
	}
	t.Fatal("chromedriver did not start")
	return "", 0
}

func tryChromedriver(t *testing.T) (endpoint string, pid int) {
	// The path of a test's own folder is too long for the browser's socket.
	scratch, err := os.MkdirTemp("", "driver")
	if err != nil {
		t.Fatal(err)
	}
	driver := exec.Command("chromedriver", "--port=0")
	driver.Env = append(os.Environ(), "TMPDIR="+scratch)
	output, err := driver.StdoutPipe()
	if err == nil {
		err = driver.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = driver.Process.Kill()
		_ = driver.Wait()
		os.RemoveAll(scratch)
	})
	started := regexp.MustCompile(`started successfully on port (\d+)`)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if port := started.FindStringSubmatch(lines.Text()); port != nil {
			return "http://127.0.0.1:" + port[1], driver.Process.Pid
		}
		t.Log(lines.Text())
	}
	return "", 0
}

func newDownloader(t *testing.T, config webdriver.Config) fetcher.Downloader {
	config.HTTP = rendertest.HTTP(t)
	d, err := webdriver.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	return d
}

func TestDownloader(t *testing.T) {
	endpoint, pid := startChromedriver(t)
	d := newDownloader(t, webdriver.Config{Endpoint: endpoint})
	rendertest.Suite(t, fetcher.WebDriver, d)

	t.Run("actions", func(t *testing.T) { rendertest.Actions(t, d) })
	t.Run("screenshot", func(t *testing.T) {
		client := rendertest.NewClient(t, d, "")
		client.Settings.Render.Screenshot = true
		got := client.Get(rendertest.NewSite(t).Serve("/page", "<h1>Hello"))
		if _, err := png.Decode(bytes.NewReader(got.Screenshot.Body)); err != nil {
			t.Error(err)
		}
	})
	t.Run("proxy out of reach", func(t *testing.T) {
		// Nothing listens where this browser is sent.
		lost := newDownloader(t, webdriver.Config{Endpoint: endpoint, ProxyAdvertise: "127.0.0.3"})
		site := rendertest.NewSite(t)
		rendertest.NewClient(t, lost, "").WantFailure(site.Serve("/page", "<p>"), task.KindRender, "advertises")
		site.Request(t, "/page")
	})
	rendertest.WantGone(t, rendertest.Descendants(t, pid))
}

func TestEndpointErrors(t *testing.T) {
	for reply, want := range map[string]string{
		`{"value": {"error": "session not created", "message": "no free node\nstack"}}`: `"session not created": no free node`,
		`<h1>Bad gateway`: "status 500",
	} {
		grid := rendertest.NewSite(t)
		grid.HandleFunc("POST /wd/hub/session", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = io.WriteString(w, reply)
		})
		d := newDownloader(t, webdriver.Config{Endpoint: strings.Replace(grid.URL, "//", "//user:key@", 1) + "/wd/hub"})
		rendertest.NewClient(t, d, "").WantFailure(grid.Serve("/page", "<p>"), task.KindRender, want)
		if _, key, _ := grid.Request(t, "/wd/hub/session").BasicAuth(); key != "key" {
			t.Errorf("the endpoint got the key %q", key)
		}
	}
}

func TestRefusesSettings(t *testing.T) {
	d := newDownloader(t, webdriver.Config{Endpoint: "http://127.0.0.1:4444"})
	for name, change := range map[string]func(*fetcher.Render){
		"render.skip":       func(r *fetcher.Render) { r.Skip = []string{"images"} },
		"render.max_memory": func(r *fetcher.Render) { r.MaxMemory = 1 << 20 },
	} {
		settings := fetcher.DefaultSettings()
		change(&settings.Render)
		_, err := d.Open(fetcher.Site{Name: "shop.example", Settings: &settings})
		if err == nil || task.AsError(err, "").Kind != task.KindSettings || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRefusesConfig(t *testing.T) {
	const local = "http://localhost:4444"
	for want, config := range map[string]webdriver.Config{
		"http or https URL": {Endpoint: "grid:4444"},
		"another machine":   {Endpoint: "http://grid.example"},
		"host to advertise": {Endpoint: local, ProxyListen: ":7000"},
		"a fixed one":       {Endpoint: local, ProxyAdvertise: "worker.example:7000"},
		"no valid port":     {Endpoint: local, ProxyListen: "127.0.0.1:70000"},
	} {
		if _, err := webdriver.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}
