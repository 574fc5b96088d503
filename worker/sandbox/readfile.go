package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// maxFileBytes is far above the list of files of the largest package.
const maxFileBytes = 64 << 20

// ReadFile reads a file in a folder that a cell or a package has filled. It follows no
// link out of the folder, and refuses a pipe, a device or a huge file.
func ReadFile(dir, name string) (data []byte, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB", name, maxFileBytes>>20)
	}
	return io.ReadAll(io.LimitReader(file, maxFileBytes))
}
