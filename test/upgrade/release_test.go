// Package upgrade checks that this code takes over what the first release has stored, and that
// it works beside that release. It runs programs only, so it holds however the code is arranged.
package upgrade

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

const releasedCommit = "32111f803cfa0ae697093f66037badb492dae224"

func TestMain(m *testing.M) {
	must(0, flag.Set("test.parallel", "8")) // the tests mostly wait
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// version is one build of the programs, as a user runs it.
type version struct {
	t              *testing.T
	name           string
	seeder, worker string
	dir            string
	env            []string
}

// versions returns the released programs and this code's, which share a working folder.
func versions(t *testing.T) (released, current *version) {
	t.Parallel()
	released = &version{
		t: t, name: "released", dir: t.TempDir(),
		seeder: testenv.BuildCommit(t, releasedCommit, "./cmd/seeder"), worker: testenv.BuildCommit(t, releasedCommit, "./cmd/worker"),
	}
	seeder := testenv.Seeder(t, t.TempDir())
	released.env = append(seeder.Env, "FETCHPOINT_ALLOW_NET=loopback", "FETCHPOINT_NATS=", "FETCHPOINT_DATA=")
	current = &version{t: t, name: "current", dir: released.dir, env: released.env, seeder: seeder.Path, worker: testenv.Build(t, "./cmd/worker")}
	return released, current
}

// command prepares a run of the seeder, from words that hold no spaces.
func (v *version) command(words string) *testenv.Process {
	return &testenv.Process{Path: v.seeder, Args: strings.Fields(words), Dir: v.dir, Env: v.env}
}

func (v *version) run(status int, words string) (stdout string) {
	v.t.Helper()
	return v.command(words).Run(v.t, status)
}
