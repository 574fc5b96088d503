package sandbox

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// gate holds a command back until descriptor 3 gives it a line.
const gate = `read -r gpumatrix_gate <&3 && exec "$@" 3<&-`

// Start is syscall.ForkExec for a confined command, which has three descriptors and, in
// place of attr.Sys, a new session. The caller must outlive the command, be an ancestor of
// all its processes, and have no other descendants.
//
// Go runs no code of ours between fork and exec, and starting a Go program to do so is
// slow. So a spare thread confines itself and forks. That thread is in the command's
// Landlock domain and shares the caller's memory, so the command waits until it is gone.
func Start(ruleset int, terms Terms, args []string, attr syscall.ProcAttr) (pid int, err error) {
	// With LD_PRELOAD, the command's code runs ahead of the gate, and must not trace that thread.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, err
	}
	attr.Sys = &syscall.SysProcAttr{Setsid: true}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer func() { _, _ = unix.Close(pipe[0]), unix.Close(pipe[1]) }()
	attr.Files = append(slices.Clone(attr.Files), uintptr(pipe[0]))

	listener, forked := -1, make(chan int)
	onSpareThread(func() {
		if err = restrictThread(ruleset); err == nil {
			listener, err = installFilter(terms)
		}
		if err == nil {
			pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", "-c", gate, "gpumatrix"}, args...), &attr)
		}
		forked <- unix.Gettid()
	})
	for thread := <-forked; !errors.Is(unix.Tgkill(os.Getpid(), thread, 0), unix.ESRCH); {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 10_000}, nil) // time.Sleep would take a millisecond.
	}
	if listener >= 0 {
		onSpareThread(broker{listener, terms}.serve)
	}
	if err == nil {
		_, err = unix.Write(pipe[1], []byte{'\n'})
	}
	return pid, err
}
