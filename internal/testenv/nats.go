package testenv

import (
	"strconv"
	"testing"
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
	n := &NATS{Port: FreePort(t), Store: t.TempDir()}
	n.Path = NATSServer(t)
	n.Args = append([]string{"--addr", "127.0.0.1", "--port", strconv.Itoa(n.Port), "--jetstream", "--store_dir", n.Store}, args...)
	n.Restart(t)
	return n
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
