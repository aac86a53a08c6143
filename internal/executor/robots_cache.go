package executor

import (
	"context"
	"encoding/binary"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/zeebo/xxh3"

	"github.com/fetchpoint/fetchpoint/internal/web/robots"
	"github.com/fetchpoint/fetchpoint/pkg/ratelimit"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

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

// robotsCacheBytes bounds a worker's own copies of rules. When the newer half is full, the older one is dropped.
const robotsCacheBytes = 32 << 20

// robotsCache is a worker's copy of the rules of the origins that it has met lately.
type robotsCache struct {
	mu           sync.Mutex
	newer, older map[robotsKey]robotsFile
	newerBytes   int
}

func (c *robotsCache) get(key robotsKey, now ratelimit.Instant) (robotsFile, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, isNewer := c.newer[key]
	if !isNewer {
		file = c.older[key]
	}
	valid := file.expires > now
	if valid && !isNewer {
		c.add(key, file)
	}
	return file, valid
}

func (c *robotsCache) put(key robotsKey, file robotsFile) {
	key.url.Host = strings.Clone(key.url.Host) // which may be a part of a long URL
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(key, file)
}

func (c *robotsCache) add(key robotsKey, file robotsFile) {
	const entryBytes = 512
	if c.newer == nil || c.newerBytes > robotsCacheBytes/2 {
		c.newer, c.older, c.newerBytes = map[robotsKey]robotsFile{}, c.newer, 0
	}
	c.newer[key] = file
	c.newerBytes += entryBytes + file.rules.Size()
}

// A note in the fleet's cache is an expiry of 8 bytes, and then rules, or one of these tags and what it says.
const (
	expiryBytes   = 8
	movedTag      = '>'
	compressedTag = 'z'
	compressFrom  = 4 << 10
)

func (f robotsFile) encode() string {
	note := binary.BigEndian.AppendUint64(nil, uint64(f.expires))
	if f.movedTo != "" {
		return string(append(note, movedTag)) + f.movedTo
	}
	rules, _ := f.rules.MarshalBinary() // it never fails
	if len(rules) >= compressFrom {
		note, rules = append(note, compressedTag), snappy.Encode(nil, rules)
	}
	return string(note) + string(rules)
}

// decodeRobots returns an expired file for a note that is missing or cannot be read.
func decodeRobots(note string) robotsFile {
	if len(note) <= expiryBytes {
		return robotsFile{}
	}
	file, content := robotsFile{expires: ratelimit.Instant(binary.BigEndian.Uint64([]byte(note[:expiryBytes])))}, []byte(note[expiryBytes:])
	switch content[0] {
	case movedTag:
		file.movedTo = string(content[1:])
		return file
	case compressedTag:
		content, _ = snappy.Decode(nil, content[1:]) // after an error there is nothing to unmarshal
	}
	file.rules = new(robots.Rules)
	if file.rules.UnmarshalBinary(content) != nil {
		return robotsFile{}
	}
	return file
}

func (x *Executor) shareRobots(key robotsKey, file robotsFile) {
	x.Scheduler.PutNote(key.note(), file.encode())
}

func (x *Executor) sharedRobots(ctx context.Context, key robotsKey) (_ robotsFile, ok bool, _ error) {
	note, err := x.Scheduler.Note(ctx, key.note())
	file := decodeRobots(note)
	return file, file.expires > x.Scheduler.Now(), storageError(err)
}
