package memory

import (
	"fmt"
	"os"
)

// Used returns the resident bytes that a process shares with no other, or zero if it is gone.
func Used(pid int) int64 {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0
	}
	var total, resident, shared int64
	if _, err := fmt.Sscan(string(statm), &total, &resident, &shared); err != nil {
		return 0
	}
	return (resident - shared) * int64(os.Getpagesize())
}
