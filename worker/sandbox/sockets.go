package sandbox

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// connect carries out the call for a socket of any family, since the caller could swap
// both the socket and the address once they had been judged.
func (c call) connect(writable []string) error {
	const familyBytes = 2
	size := int(int32(c.args[2]))
	if size < familyBytes || size > int(unsafe.Sizeof(unix.SockaddrStorage{})) {
		return unix.EINVAL
	}
	address, err := c.memory(c.args[1], size)
	if err != nil {
		return err
	} else if len(address) < size {
		return unix.EFAULT
	}
	thread, err := procfs.NewProc(int(c.thread))
	if err != nil {
		return err
	}
	status, err := thread.NewStatus()
	if err != nil {
		return err
	}
	socket, err := borrow(status.TGID, int(int32(c.args[0])))
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()

	if name := string(address[familyBytes:]); binary.NativeEndian.Uint16(address) == unix.AF_UNIX {
		if path, _, _ := strings.Cut(name, "\x00"); path != "" {
			return c.connectByPath(socket, path, writable)
		} else if !servedInside(socket, string(address)) {
			return unix.ECONNREFUSED // A client that is early must see what it would outside.
		}
	}
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&address[0])), uintptr(size))
	return asError(errno)
}

// connectByPath judges and connects to one open file, so no link or rename can come between.
func (c call) connectByPath(socket int, path string, writable []string) error {
	file, err := c.open(unix.AT_FDCWD, path, true)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(file) }()
	if place, err := os.Readlink(ownPath(file)); err != nil || !withinAny(place, writable) && !withinAny(place, resolveAll(services)) {
		return unix.EACCES
	}
	return unix.Connect(socket, &unix.SockaddrUnix{Name: ownPath(file)})
}

// servedInside reports whether one of the command's processes holds the abstract address that a client would reach.
func servedInside(client int, address string) bool {
	return slices.ContainsFunc(descendants(), func(p procfs.Proc) bool {
		descriptors, _ := p.FileDescriptors() // The process may have gone.
		return slices.ContainsFunc(descriptors, func(descriptor uintptr) bool {
			server, err := borrow(p.PID, int(descriptor))
			if err != nil {
				return false
			}
			defer func() { _ = unix.Close(server) }()
			return serves(server, client, address)
		})
	})
}

// descendants are the command's processes. What cannot be seen counts as outside.
func descendants() procfs.Procs {
	all, _ := procfs.AllProcs()
	children := map[int]procfs.Procs{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p)
		}
	}
	found := procfs.Procs{{PID: os.Getpid()}}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
		delete(children, found[i].PID)
	}
	return found[1:]
}

// serves minds that each network and type of socket has names of its own, and that an accepted socket keeps a name that it does not hold.
func serves(server, client int, address string) bool {
	var name [unix.SizeofSockaddrAny]byte // unix.Getsockname would cut it at a zero.
	size := uint32(len(name))
	_, _, errno := unix.Syscall(unix.SYS_GETSOCKNAME, uintptr(server), uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&size)))
	if errno != 0 || string(name[:min(int(size), len(name))]) != address {
		return false
	}
	var faults error
	option := func(socket, which int) uint64 {
		value, err := unix.GetsockoptUint64(socket, unix.SOL_SOCKET, which)
		faults = errors.Join(faults, err)
		return value
	}
	kind := option(server, unix.SO_TYPE)
	matches := kind == option(client, unix.SO_TYPE) && option(server, unix.SO_NETNS_COOKIE) == option(client, unix.SO_NETNS_COOKIE) &&
		(kind == unix.SOCK_DGRAM || option(server, unix.SO_ACCEPTCONN) != 0)
	return matches && faults == nil
}

// borrow returns a copy of a process's descriptor.
func borrow(pid, descriptor int) (int, error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(process) }()
	return unix.PidfdGetfd(process, descriptor, 0)
}
