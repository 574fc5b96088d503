package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// broker answers the calls that the filter holds back. It never lets a call go on for
// what it has read in the caller's memory, which can change: it does the work itself.
type broker struct {
	listener int
	terms    Terms
}

// The kernel's seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	call struct {
		id     uint64
		thread int32
		_      uint32
		number int32
		_      [3]uint32
		args   [6]uint64
	}
	reply struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
	handover struct {
		id                           uint64
		flags, source, _, openedWith uint32
	}
)

// serve returns once the command's last process is gone. After that, or if it fails, held calls fail.
func (b broker) serve() {
	defer func() { _ = unix.Close(b.listener) }()
	if dropPrivileges() != nil {
		return
	}
	// This only makes the two sides take turns faster.
	_ = unix.IoctlSetInt(b.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		waiting := []unix.PollFd{{Fd: int32(b.listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(waiting, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || waiting[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var c call
		if b.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c)) == nil { // The caller may have been interrupted.
			b.answer(c)
		}
	}
}

func (b broker) control(request uintptr, argument unsafe.Pointer) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(b.listener), request, uintptr(argument))
	return asError(errno)
}

func (b broker) answer(c call) {
	switch {
	case c.number == unix.SYS_CONNECT:
		b.connect(c)
	case c.number != unix.SYS_OPENAT:
		b.reply(c, 0, changes[c.number].carryOut(c, b.terms.Writable))
	case !b.openThreadName(c):
		b.reply(c, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE, nil) // Landlock decides.
	}
}

func (b broker) reply(c call, flags uint32, err error) {
	r := reply{id: c.id, flags: flags}
	if err != nil {
		errno := unix.EPERM
		errors.As(err, &errno)
		r.errno = -int32(errno)
	}
	for errors.Is(b.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)), unix.EINTR) {
		continue
	}
}

// connect answers from another thread, with a listener of its own, as the call may block for longer than the command lives.
func (b broker) connect(c call) {
	listener, err := unix.FcntlInt(uintptr(b.listener), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		b.reply(c, 0, err)
		return
	}
	onSpareThread(func() {
		defer func() { _ = unix.Close(listener) }()
		defer blockSignals()()
		err := dropPrivileges()
		if err == nil {
			err = c.connect(b.terms.Writable)
		}
		broker{listener: listener}.reply(c, 0, err)
	})
}

func blockSignals() (restore func()) {
	all, before := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before) // It fails only for bad arguments.
	return func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }
}

var threadName = regexp.MustCompile(`^/proc/(?:self|\d+)(/task/\d+/comm)$`)

// openThreadName reports whether it has answered the call. Landlock could grant this
// file only with all of /proc, through which root can have the kernel run a program.
func (b broker) openThreadName(c call) bool {
	path, _ := c.text(c.args[1]) // The kernel meets the fault again.
	match := threadName.FindStringSubmatch(path)
	if match == nil {
		return false
	}
	file, err := unix.Open(c.proc()+match[1], unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(file) }()
	defer blockSignals()() // One would leave the call answered with no descriptor.
	h := handover{id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(file), openedWith: uint32(c.args[2]) & unix.O_CLOEXEC}
	return b.control(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&h)) == nil
}

func (c call) proc() string { return fmt.Sprintf("/proc/%d", c.thread) }

// memory returns up to size bytes of the caller's, and fewer where its mapping ends.
func (c call) memory(address uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	local := unix.Iovec{Base: &data[0], Len: uint64(size)}
	n, err := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return data[:max(n, 0)], err
}

func (c call) text(address uint64) (string, error) {
	data, err := c.memory(address, unix.PathMax)
	text, _, ended := bytes.Cut(data, []byte{0})
	if err == nil && !ended {
		err = unix.ENAMETOOLONG
	}
	return string(text), err
}

// open finds the file that the caller means by a descriptor and a path, which may be "".
func (c call) open(dir int32, path string, follow bool) (int, error) {
	for alias, own := range map[string]string{"/proc/self/": "/", "/proc/thread-self/": "/", "/dev/fd/": "/fd/"} {
		if rest, ok := strings.CutPrefix(path, alias); ok {
			path = c.proc() + own + rest
		}
	}
	flags, start := unix.O_PATH|unix.O_CLOEXEC, fmt.Sprintf("%s/fd/%d", c.proc(), dir)
	if dir == unix.AT_FDCWD {
		start = c.proc() + "/cwd"
	}
	if path == "" {
		return unix.Open(start, flags, 0)
	}
	if !follow {
		flags |= unix.O_NOFOLLOW
	}
	if !os.IsPathSeparator(path[0]) {
		path = start + "/" + path
	}
	return unix.Open(path, flags, 0)
}
