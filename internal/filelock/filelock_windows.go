package filelock

import (
	"os"

	"golang.org/x/sys/windows"
)

const (
	// No lock here lies in a folder that users share.
	noFollow = 0
	errHeld  = windows.ERROR_LOCK_VIOLATION
)

func lockFile(file *os.File, mode Mode, wait bool) error {
	var how uint32
	if mode == Exclusive {
		how = windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	if !wait {
		how |= windows.LOCKFILE_FAIL_IMMEDIATELY
	}
	return windows.LockFileEx(windows.Handle(file.Fd()), how, 0, 1, 0, new(windows.Overlapped))
}

func unlockFile(file *os.File) error {
	return windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, new(windows.Overlapped))
}
