package seeder

import (
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/fetchpoint/fetchpoint/internal/command/seeder"
	"github.com/fetchpoint/fetchpoint/internal/testenv"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

func TestWrongUsageNamesTheCause(t *testing.T) {
	u := alone(t)
	web := testenv.StartWeb(t, 1, nil)
	u.write("urls.txt", web.URLs(1)...)
	u.write("sites.yaml", "defaults:", "  dealy: 1s")
	for command, cause := range map[string]string{
		"fetch urls.text":                              `"urls.text": no such file`,
		"fetch urls.txt -o urls.txt":                   "write over the input",
		"fetch urls.txt --sites sites.yaml":            "sites.yaml:2",
		"fetch urls.txt --since monday":                "no such file or job",
		"fetch urls.txt --job a.b":                     "cannot name a job",
		"fetch urls.txt --include docs":                "add --depth",
		"fetch urls.txt --data q=nails":                "goes after -d",
		"fetch urls.txt --allow-net lan":               "lan",
		"fetch urls.txt --format xml":                  "jsonl, msgpack",
		"fetch urls.txt --robots maybe":                "obey",
		"fetch urls.txt --nonsense":                    "seeder fetch --help",
		"add urls.txt":                                 "--job",
		"fetch --job j --since urls.txt -o urls.txt -": "write over the --since",
		"fecth": "fetch",
	} {
		u.says(2, command, cause)
	}
	equal(u, "requests", len(web.Visits()), 0)
	u.leftNothing()
}

func TestAnUnreachableNATSIsNamed(t *testing.T) {
	u := alone(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	u.says(1, fmt.Sprint("status --nats ", listener.Addr()), fmt.Sprint("cannot reach NATS at ", listener.Addr()), "nats-server")
}

func TestHelpEndsWithExamples(t *testing.T) {
	ending := regexp.MustCompile(`\nExamples:\n((  .*)?\n)+$`)
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		if !ending.MatchString(cmd.UsageString()) {
			t.Errorf("the help of %s does not end with examples", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			if cmd.Name() != "completion" { // each shell's help is its instructions
				check(child)
			}
		}
	}
	check(seeder.Command(worker.Config{}))
}

func TestVersionAndCompletion(t *testing.T) {
	u := alone(t)
	for command, want := range map[string]string{
		"--version":                   "seeder version ",
		"completion bash":             "__start_seeder",
		"__complete re":               "results",
		"__complete fetch --format w": "warc",
	} {
		stdout, _ := u.run(0, command)
		u.contains(stdout, want)
	}
}

// onTerminal runs a command whose output and messages go to a terminal.
func (u *user) onTerminal(command string) *testenv.Process {
	return u.shell("TERM=xterm exec script -qefc '" + command + "' /dev/null").Start(u)
}

func TestATerminalShowsProgressAndNoEscapesFromTheWeb(t *testing.T) {
	u := alone(t)
	g := newGate(1, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(w, "\x1b]0;title\a\u009b2J\u202e")
	})
	web := testenv.StartWeb(t, 1, g.serve)
	u.write("tasks.jsonl", fmt.Sprintf(`{"url":%q,"id":"a\u001b]0;title"}`, web.Origins[0]), web.Origins[0]+"/b")
	fetch := u.onTerminal("seeder fetch --robots ignore --data d tasks.jsonl")
	u.await("progress shows", func() bool { return strings.Contains(fetch.Stdout.String(), "1 of 2 done, 0 failed") })
	g.open()
	screen, _ := u.end(fetch, 0)
	u.contains(screen, `\u001b]0;title\u0007\u009b2J\u202e`, "2 results in ")
	table, _ := u.end(u.onTerminal("seeder results --job fetch --data d --format csv"), 0)
	u.contains(table, `a\u001b]0;title`)
	if shown := strings.ReplaceAll(screen+table, "\r\x1b[K", ""); strings.ContainsAny(shown, "\x1b\a\u009b\u202e") {
		t.Errorf("the terminal was sent %q", shown)
	}
	for variable, bold := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false} {
		screen, _ := u.end(u.onTerminal(variable+" seeder status --data d"), 0)
		equal(u, "bold with "+variable, strings.Contains(screen, "\x1b[1m"), bold)
	}
}
