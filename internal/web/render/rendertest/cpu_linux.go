package rendertest

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// FamilyCPU is the time used so far by this process and all below it, living or dead.
func FamilyCPU(b *testing.B) (total time.Duration) {
	must(b, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) // adopting orphans keeps their time in the family
	family := append(Descendants(b, os.Getpid()), &process.Process{Pid: int32(os.Getpid())})
	for _, p := range family {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
		if err != nil {
			continue
		}
		// Its own user and system time, then its reaped children's, in hundredths of a second.
		for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:15] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total
}
