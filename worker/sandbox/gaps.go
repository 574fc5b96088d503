package sandbox

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what we use. Where the kernel's is older, the filter and the broker stand in.
const (
	// oldestABI is the first in which a file can be moved or linked to another folder, as builds must.
	oldestABI   = 2
	truncateABI = 3
	devicesABI  = 5
	scopesABI   = 6
	socketsABI  = 9
)

// newestABI is lowered by tests alone.
var newestABI = socketsABI

// handledBy is what a version of Landlock can withhold.
func handledBy(abi int) unix.LandlockRulesetAttr {
	handled := allAccess
	for since, right := range map[int]access{truncateABI: unix.LANDLOCK_ACCESS_FS_TRUNCATE, devicesABI: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, socketsABI: connect} {
		if abi < since {
			handled &^= right
		}
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: uint64(handled)}
	if abi >= scopesABI {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	return attr
}

// checkKernel returns why a cell could not be held, or nil. The broker can connect only if it borrows descriptors.
func checkKernel(abi int, borrows bool, commanding []string) error {
	if abi < oldestABI {
		return fmt.Errorf("this kernel has Landlock ABI %d, under which builds cannot move files between folders; "+
			"boot Linux 5.19 or newer (on Ubuntu 22.04, install linux-generic-hwe-22.04)", abi)
	}
	for _, socket := range commanding {
		if abi < socketsABI && !borrows && unix.Access(socket, unix.W_OK) == nil {
			return fmt.Errorf("a cell could get out by %s, since Landlock ABI %d does not guard it and pidfd_getfd is forbidden here; "+
				"take the socket out of the container, or allow that call (docker run --cap-add SYS_PTRACE)", socket, abi)
		}
	}
	return nil
}

// canBorrow is false under the default seccomp profiles of containers.
func canBorrow() bool {
	file, err := borrow(os.Getpid(), unix.Stderr)
	return err == nil && unix.Close(file) == nil
}

// commandingSockets are those of services that start a program for whoever connects.
func commandingSockets() []string {
	session := fmt.Sprintf("/run/user/%d/", os.Getuid())
	return []string{
		"/run/docker.sock", "/run/containerd/containerd.sock", "/run/crio/crio.sock", "/run/podman/podman.sock", "/run/systemd/private",
		session + "bus", session + "systemd/private", session + "docker.sock", session + "podman/podman.sock",
	}
}
