package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// BuildCommit compiles a main package as it was at a commit, without the race detector, and returns
// the program's path. The program is kept for later runs. In a clone without the commit, the test is skipped.
func BuildCommit(t testing.TB, commit, pkg string) string {
	t.Helper()
	if exec.Command("git", "-C", Root(), "cat-file", "-e", commit+"^{commit}").Run() != nil {
		t.Skipf("this copy of the repository lacks commit %.7s; a clone with the full history has it", commit)
	}
	dir := filepath.Join(Root(), "bin", "test", commit)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	program := filepath.Join(dir, filepath.Base(pkg))
	if _, err := os.Stat(program); err == nil {
		return program
	}

	source := t.TempDir()
	archive, unfinished := filepath.Join(source, "source.tar"), program+".part"
	for _, words := range [][]string{
		{"git", "-C", Root(), "archive", "--output", archive, commit},
		{"tar", "-C", source, "-xf", archive},
		{"go", "-C", source, "build", "-race=false", "-buildvcs=false", "-ldflags=-w", "-o", unfinished, pkg},
	} {
		step := exec.Command(words[0], words[1:]...)
		step.Env = toolEnvironment
		if output, err := step.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", words, err, output)
		}
	}
	if err := os.Rename(unfinished, program); err != nil {
		t.Fatal(err)
	}
	return program
}
