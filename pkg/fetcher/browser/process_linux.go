package browser

import (
	"os/exec"
	"syscall"
)

// bindToParent makes the kernel kill the browser when this process dies, and
// keeps from it the terminal's Ctrl-C, after which running pages may still finish.
func bindToParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
