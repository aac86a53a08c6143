package executor

import (
	"context"
	"encoding/binary"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/web/robots"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// robotsMoveLifetime is short, as a redirect that leads to no rules may be temporary.
const robotsMoveLifetime = time.Minute

// robotsFile is what a URL on the way to a robots.txt answered: rules, which may be nil, or a redirect.
type robotsFile struct {
	rules   *robots.Rules
	movedTo string
	expires ratelimit.Instant
}

// robotsKey names a robotsFile. Rules are read for one user agent, and what a task's own
// proxy could have forged is known to its job alone.
type robotsKey struct {
	url        task.URL
	agent, job string
}

func (t *taskRun) robotsKey(page *call, url task.URL) robotsKey {
	key := robotsKey{url: url, agent: page.site.Settings.UserAgent}
	if page.Task.Proxy != "" { // even over https, as the file can move to a URL that the proxy can read
		key.job = t.job.Name
	}
	return key
}

// note is the key's name in the fleet's cache.
func (k robotsKey) note() string {
	return k.url.String() + " " + strconv.FormatUint(xxh3.HashString(k.agent+"\n"+k.job), 36)
}

// robotsCache is a worker's copy of the rules of a site's origins.
type robotsCache struct {
	mu    sync.Mutex
	files map[robotsKey]robotsFile
	// delayRestored is the RecoveryEnd after which the site's Crawl-delay was last looked up in NATS.
	delayRestored atomic.Int64
}

func (c *robotsCache) get(key robotsKey, now ratelimit.Instant) (robotsFile, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file := c.files[key]
	return file, file.expires > now
}

func (c *robotsCache) put(key robotsKey, file robotsFile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.files) == 0 || len(c.files) >= 16 {
		c.files = map[robotsKey]robotsFile{}
	}
	c.files[key] = file
}

// A note in the fleet's cache is an expiry of 8 bytes, and then rules, or movedTag and a URL.
const (
	expiryBytes = 8
	movedTag    = ">"
)

func (x *Executor) shareRobots(key robotsKey, file robotsFile) {
	content := movedTag + file.movedTo
	if file.movedTo == "" {
		encoded, _ := file.rules.MarshalBinary() // it never fails
		content = string(encoded)
	}
	x.Scheduler.PutNote(key.note(), string(binary.BigEndian.AppendUint64(nil, uint64(file.expires)))+content)
}

func (x *Executor) sharedRobots(ctx context.Context, key robotsKey) (file robotsFile, ok bool, _ error) {
	note, err := x.Scheduler.Note(ctx, key.note())
	if err != nil || len(note) < expiryBytes {
		return file, false, storageError(err)
	}
	file.expires = ratelimit.Instant(binary.BigEndian.Uint64([]byte(note[:expiryBytes])))
	if target, moved := strings.CutPrefix(note[expiryBytes:], movedTag); moved {
		file.movedTo = target
	} else {
		file.rules = new(robots.Rules)
		err = file.rules.UnmarshalBinary([]byte(note[expiryBytes:]))
	}
	return file, err == nil && file.expires > x.Scheduler.Now(), nil
}
