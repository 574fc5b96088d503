package sandbox

import (
	"os"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// targetAt maps the calls that aim a signal to the argument that names its target. For fcntl, that is F_SETOWN's.
var targetAt = map[int32]int{
	unix.SYS_KILL: 0, unix.SYS_TKILL: 0, unix.SYS_TGKILL: 0, unix.SYS_RT_SIGQUEUEINFO: 0, unix.SYS_RT_TGSIGQUEUEINFO: 0, unix.SYS_FCNTL: 2,
}

// maySignal takes a target as kill does. The command has a session of its own, so a
// group that holds one of its processes holds no other.
func maySignal(target int) error {
	switch {
	case target == 0 || target > 0 && inside(target):
		return nil
	case target < -1 && slices.ContainsFunc(insiders(), func(p procfs.Proc) bool { group, _ := unix.Getpgid(p.PID); return group == -target }):
		return nil
	}
	if err := unix.Kill(target, 0); err != nil {
		return err // Programs ask in this way whether a process is gone.
	}
	return unix.EPERM
}

// inside reports whether a process or thread descends from this one, and so is the command's.
func inside(pid int) bool {
	// An ancestor that ends on the way leaves its children to another, so the walk starts again.
	for at, tries := pid, 3; at > 1 && tries > 0; {
		process, err := procfs.NewProc(at)
		var stat procfs.ProcStat
		if err == nil {
			stat, err = process.Stat()
		}
		if at = stat.PPID; err != nil || at == 0 {
			at, tries = pid, tries-1
		} else if at == os.Getpid() {
			return true
		}
	}
	return false
}

func insiders() procfs.Procs {
	all, _ := procfs.AllProcs() // What cannot be seen counts as outside.
	return slices.DeleteFunc(all, func(p procfs.Proc) bool { return !inside(p.PID) })
}
