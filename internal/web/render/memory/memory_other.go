//go:build !linux

package memory

import "github.com/shirou/gopsutil/v4/process"

// Used returns the resident bytes of a process, or zero if it is gone.
func Used(pid int) int64 {
	info, err := (&process.Process{Pid: int32(pid)}).MemoryInfo()
	if err != nil {
		return 0
	}
	return int64(info.RSS)
}
