package executor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/robots"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func largeRules() *robots.Rules {
	var text strings.Builder
	text.WriteString("User-agent: *\n")
	for i := range 5000 {
		fmt.Fprintf(&text, "Disallow: /private/%d/\n", i)
	}
	return robots.Parse([]byte(text.String()), "bot")
}

func TestTheRobotsCacheIsBoundedInBytesAndKeepsWhatIsInUse(t *testing.T) {
	var cache robotsCache
	file := robotsFile{rules: largeRules(), expires: 2}
	key := func(i int) robotsKey { return robotsKey{url: task.URL{Host: fmt.Sprint(i)}} }
	for i := range 3 * robotsCacheBytes / file.rules.Size() {
		cache.put(key(i), file)
		if _, ok := cache.get(key(0), 1); !ok {
			t.Fatalf("a file in use was dropped after %d others", i)
		}
	}
	if held := (len(cache.newer) + len(cache.older) - 2) * file.rules.Size(); held > robotsCacheBytes {
		t.Errorf("the cache holds %d bytes", held)
	}
	if _, ok := cache.get(key(0), 2); ok {
		t.Error("an expired file was used")
	}
}

func TestARobotsNoteComesBackAsItWas(t *testing.T) {
	large := decodeRobots(robotsFile{rules: largeRules(), expires: 7}.encode())
	if large.expires != 7 || large.rules.Allows("/private/4999/a") || !large.rules.Allows("/a") {
		t.Errorf("large rules came back as %+v", large)
	}
	if moved := (robotsFile{movedTo: "https://a.example/robots.txt", expires: 7}); decodeRobots(moved.encode()) != moved {
		t.Error("a redirect came back changed")
	}
	if garbled := decodeRobots("12345678z garbled"); garbled != (robotsFile{}) {
		t.Errorf("a garbled note was read as %+v", garbled)
	}
}
