package sandbox

import (
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data. An argument's is that of its lower half.
const numberAt, archAt, argumentsAt = 0, 4, 16

type program = []unix.SockFilter

func load(offset int) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}}
}

func argument(i int) program { return load(argumentsAt + 8*i) }

func end(action uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func refuse(errno unix.Errno) program { return end(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when runs the parts if what was last loaded passes the test, and else skips them.
func when(test uint16, value uint32, parts ...program) program {
	then := slices.Concat(parts...)
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(then))}}, then...)
}

// filter closes what Landlock leaves open.
func filter(terms Terms) program {
	permit, askBroker := end(unix.SECCOMP_RET_ALLOW), end(unix.SECCOMP_RET_USER_NOTIF)
	// Calls newer than those we know of look as they would on an older kernel.
	calls := when(unix.BPF_JGE, unix.SYS_SETXATTRAT, refuse(unix.ENOSYS))
	on := func(number uint32, parts ...program) { calls = append(calls, when(unix.BPF_JEQ, number, parts...)...) }

	for _, number := range []uint32{
		unix.SYS_IO_URING_SETUP,                              // Its requests pass by this filter.
		unix.SYS_OPEN_TREE, unix.SYS_FSOPEN, unix.SYS_FSPICK, // A detached mount could give the broker a false path.
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, // Keyrings hold the user's tickets.
	} {
		on(number, refuse(unix.ENOSYS))
	}
	// Programs expect file systems that have no extended attributes, and no flags.
	for _, number := range []uint32{unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR} {
		on(number, refuse(unix.EOPNOTSUPP))
	}
	const fsSetXattr = 0x401c5820 // FS_IOC_FSSETXATTR
	requests := argument(1)
	for _, request := range []uint32{unix.FS_IOC_SETFLAGS, fsSetXattr, unix.FS_IOC_ENABLE_VERITY} {
		requests = append(requests, when(unix.BPF_JEQ, request, refuse(unix.EOPNOTSUPP))...)
	}
	on(unix.SYS_IOCTL, requests, permit)
	// A limit that is set on the worker would kill it as a signal does.
	on(unix.SYS_PRLIMIT64, argument(0), when(unix.BPF_JEQ, 0, permit),
		argument(2), when(unix.BPF_JEQ, 0, load(argumentsAt+8*2+4), when(unix.BPF_JEQ, 0, permit)), refuse(unix.EPERM))

	for _, number := range slices.Sorted(maps.Keys(changes)) {
		on(uint32(number), askBroker)
	}
	if terms.NamesThreads {
		on(unix.SYS_OPENAT, argument(2), when(unix.BPF_JSET, unix.O_WRONLY|unix.O_RDWR, askBroker), permit)
	}
	// Another architecture's calls have other numbers.
	return slices.Concat(load(archAt), when(unix.BPF_JEQ, auditArch, load(numberAt), calls, permit), refuse(unix.ENOSYS))
}

// installFilter filters this thread and what it starts, and returns the descriptor on which their calls arrive.
func installFilter(terms Terms) (listener int, err error) {
	code := filter(terms)
	header := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	descriptor, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return -1, fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return int(descriptor), nil
}
