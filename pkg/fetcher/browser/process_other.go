//go:build !linux

package browser

import "os/exec"

// bindToParent leaves it to Chromium, which exits when its debugging pipe closes.
func bindToParent(*exec.Cmd) {}
