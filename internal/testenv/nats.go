package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const natsServer = "github.com/nats-io/nats-server/v2"

// NATS is a nats-server process with JetStream on.
type NATS struct {
	Process
	Port int
	// Store is its data folder.
	Store string
}

// StartNATS starts a server, with any further arguments.
func StartNATS(t testing.TB, args ...string) *NATS {
	t.Helper()
	return StartNATSAt(t, NATSServer(t), t.TempDir(), args...)
}

// StartNATSAt starts some build of the server on a data folder.
func StartNATSAt(t testing.TB, program, store string, args ...string) *NATS {
	t.Helper()
	n := &NATS{Port: FreePort(t), Store: store}
	n.Path = program
	n.Args = append([]string{"--addr", "127.0.0.1", "--port", strconv.Itoa(n.Port), "--jetstream", "--store_dir", n.Store}, args...)
	n.Restart(t)
	return n
}

// NATSConfig returns the arguments that give a server a configuration.
func NATSConfig(t testing.TB, text string) []string {
	return []string{"-c", WriteFile(t, "nats.conf", text)}
}

// NATSRelease returns the path of nats-server at another version, which is kept for later runs.
func NATSRelease(t testing.TB, version string) string {
	t.Helper()
	dir := filepath.Join(Root(), "bin", "test", "nats-"+version)
	if _, err := os.Stat(filepath.Join(dir, "nats-server")); err != nil {
		install := exec.Command("go", "install", "-race=false", natsServer+"@v"+version)
		install.Env = append(slices.Clone(toolEnvironment), "GOBIN="+dir)
		if output, err := install.CombinedOutput(); err != nil {
			t.Fatalf("building NATS %s: %v\n%s", version, err, output)
		}
	}
	return filepath.Join(dir, "nats-server")
}

// NATSServer returns the path of nats-server, at the version in go.mod.
func NATSServer(t testing.TB) string { return Build(t, natsServer) }

// Restart starts a killed server again, with its data.
func (n *NATS) Restart(t testing.TB) {
	t.Helper()
	n.Start(t).AwaitPort(n.Port)
}

// URL returns the server's address.
func (n *NATS) URL() string { return "nats://" + Address(n.Port) }

// SetWorkingSet makes a fleet pack its tasks into segments beyond so many parcels.
func SetWorkingSet(t testing.TB, url string, parcels int) {
	t.Helper()
	conn, err := nats.Connect(url)
	check(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(t, err)
	stream, err := js.Stream(t.Context(), "FETCHPOINT_TASKS")
	check(t, err)
	config := stream.CachedInfo().Config
	config.Metadata["fetchpoint.working_set"] = strconv.Itoa(parcels)
	_, err = js.UpdateStream(t.Context(), config)
	check(t, err)
}
