//go:build unix

package github

import (
	"os/exec"
	"syscall"
)

// endHelpersWith makes the helper that holds the connection end with git.
func endHelpersWith(git *exec.Cmd) {
	git.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	git.Cancel = func() error { return syscall.Kill(-git.Process.Pid, syscall.SIGKILL) }
}
