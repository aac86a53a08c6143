package interop

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// Each of the admin's pages has a CSRF token that differs every time.
func TestOnlyTheFieldsThatChangedInDjango(t *testing.T) {
	t.Parallel()
	s, server := startDjango(t, "sesame")
	sql := func(statement string) {
		script := "import sqlite3, sys; db = sqlite3.connect('db'); db.execute(sys.argv[1]); db.commit()"
		(&testenv.Process{Path: "/usr/bin/python3", Args: []string{"-c", script, statement}, Dir: server.Dir}).Run(t, 0)
	}
	var urls []string
	for id := 1; id <= 13; id++ {
		urls = append(urls, fmt.Sprintf("%s/admin/auth/group/%d/change/", s.origin, id))
	}
	sql("with recursive n(i) as (select 1 union select i + 1 from n where i < 13) insert into auth_group select i, 'price ' || i from n")
	fetch := func(flags ...string) string {
		return testenv.Seeder(t, t.TempDir(), slices.Concat([]string{"fetch", "--allow-net", "loopback", "--select", "price=#id_name@value"}, s.flags[:2], flags, urls)...).Run(t, 0)
	}
	monday := filepath.Join(t.TempDir(), "monday.csv")
	fetch("-o", monday)
	sql("update auth_group set name = name || '.99' where id in (2, 7, 13)")
	var changes []string
	for _, r := range testenv.Results(t, fetch("--since", monday, "--changed")) {
		changes = append(changes, fmt.Sprintf("%s to %s", must(r.Extracted.Previous["price"].MarshalJSON()), must(r.Extracted.Fields["price"].MarshalJSON())))
	}
	if got := strings.Join(changes, ", "); got != `"price 2" to "price 2.99", "price 7" to "price 7.99", "price 13" to "price 13.99"` {
		t.Error(got)
	}
}
