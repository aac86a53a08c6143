// Package backlog keeps a long list small. Each site with a queued task costs memory in NATS and
// Redis, so beyond a working set, seeders pack parcels into compressed segments. The leader
// unpacks them as the workers run short of sites. The package does no I/O of its own.
package backlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Label says what the tasks of a segment share. It is part of the segment's subject, so that the leader can choose without reading.
type Label struct {
	Priority   int
	Downloader string
	// Due is when the first of the tasks is, in minutes since 1970, or zero for at once.
	Due int64
	// Early is set for the tasks of sites with a full parcel or more. They take longest, so they start first.
	Early bool
	// Site is set for the tasks of a large site beyond its first, which are unpacked at that site's pace.
	Site string
}

// These have a capital letter, which no escaped name has.
const unset, early = "Any", "Early"

func (l Label) String() string {
	token := func(name string) string {
		if name == "" {
			return unset
		}
		return strings.ReplaceAll(task.EscapeSite(name), ".", "=2E")
	}
	sites := token(l.Site)
	if l.Early {
		sites = early
	}
	return fmt.Sprintf("%d.%s.%d.%s", l.Priority, token(l.Downloader), l.Due, sites)
}

// ParseLabel reads what String wrote. Anything else gives a label that is due at once.
func ParseLabel(text string) (l Label) {
	tokens := strings.Split(text, ".")
	if len(tokens) != 4 {
		return l
	}
	name := func(token string) string {
		if token == unset || token == early {
			return ""
		}
		return task.UnescapeSite(token)
	}
	l.Priority, _ = strconv.Atoi(tokens[0])
	l.Due, _ = strconv.ParseInt(tokens[2], 10, 64)
	l.Downloader, l.Site, l.Early = name(tokens[1]), name(tokens[3]), tokens[3] == early
	return l
}

func minuteOf(t time.Time) int64 { return max(t.Unix()/60, 0) }

// A segment is a zstd frame of parcels. Each is its site, its number of tasks and its data, with a length before the two strings.

// maxSegmentBytes bounds a segment before compression.
const maxSegmentBytes = 1 << 20

// Neither constructor can fail with these options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*maxSegmentBytes))
		return d
	})
)

func appendParcel(out []byte, p *broker.Parcel) []byte {
	out = append(binary.AppendUvarint(out, uint64(len(p.Site))), p.Site...)
	out = binary.AppendUvarint(out, uint64(p.Tasks))
	return append(binary.AppendUvarint(out, uint64(len(p.Data))), p.Data...)
}

var errGarbled = errors.New("the segment is garbled")

func decodeSegment(job string, segment []byte) (parcels []broker.Parcel, _ error) {
	rest, err := decoder().DecodeAll(segment, nil)
	number := func() int {
		value, n := binary.Uvarint(rest)
		if n <= 0 || value > maxSegmentBytes {
			err = errGarbled
			return 0
		}
		rest = rest[n:]
		return int(value)
	}
	bytes := func() (field []byte) {
		if length := number(); length <= len(rest) {
			field, rest = rest[:length], rest[length:]
		} else {
			err = errGarbled
		}
		return field
	}
	for len(rest) > 0 && err == nil {
		parcels = append(parcels, broker.Parcel{Job: job, Site: string(bytes()), Tasks: number(), Data: bytes()})
	}
	return parcels, err
}

// firstTask stands for all of a parcel, whose tasks are scheduled alike.
func firstTask(p *broker.Parcel) *task.Task {
	t, _ := task.DecodeTask(task.SplitParcel(p.Data)[0]) // a task that cannot be read is due at once, and gets its result
	return t
}
