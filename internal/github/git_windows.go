package github

import "os/exec"

// endHelpersWith has nothing to do: only a server fetches, and that runs on Linux.
func endHelpersWith(*exec.Cmd) {}
