// Package source carries the user's folder to the cells that test it.
//
// Unpack does not trust an archive: nothing that it holds lands outside the target folder.
package source

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// MaxBytes bounds a folder, of which every cell gets a copy.
const MaxBytes = 1 << 30

// TooLargeError means that a folder is past the limit.
type TooLargeError struct{ dir, largest string }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("%s holds more than 1 GiB for each cell to copy, its largest file being %s; "+
		"list what the tests do not need in .gitignore", e.dir, e.largest)
}

// Pack archives a folder, less .git, what git ignores, our credentials, and the paths in leaveOut.
// The digest is equal for folders that differ in their files' times alone.
func Pack(ctx context.Context, dir string, leaveOut []string, w io.Writer) (digest string, err error) {
	files, err := list(ctx, dir, leaveOut)
	if err != nil {
		return "", err
	}
	var total int64
	for _, f := range files {
		if total += f.info.Size(); total > MaxBytes {
			largest := slices.MaxFunc(files, func(a, b file) int { return cmp.Compare(a.info.Size(), b.info.Size()) })
			return "", &TooLargeError{dir, largest.path}
		}
	}
	archive := NewWriter(w)
	for _, f := range files {
		if err := errors.Join(ctx.Err(), add(archive, dir, f)); err != nil {
			return "", fmt.Errorf("pack %s: %w", f.path, err)
		}
	}
	return archive.Close()
}

func add(archive Writer, dir string, f file) error {
	path := filepath.Join(dir, f.path)
	if f.info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		target = filepath.ToSlash(target)
		return cmp.Or(err, archive.Add(f.path, f.info.Mode(), f.info.ModTime(), int64(len(target)), strings.NewReader(target)))
	}
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	mode := f.info.Mode()
	if runtime.GOOS == "windows" {
		mode = modeByContent(content)
	}
	return errors.Join(archive.Add(f.path, mode, f.info.ModTime(), f.info.Size(), content), content.Close())
}

// modeByContent is for a system that keeps no modes: what Linux could run may be run.
func modeByContent(content io.ReaderAt) fs.FileMode {
	var start [4]byte
	_, _ = content.ReadAt(start[:], 0) // A fault shows again when it is packed.
	if string(start[:2]) == "#!" || string(start[:]) == "\x7fELF" {
		return 0o755
	}
	return 0o644
}

// Unpack fills an existing folder from an archive.
func Unpack(r io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("unpack the source: %w", err)
	}
	defer func() { _ = root.Close() }()
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = extract(root, header, archive)
		}
		if err != nil {
			return fmt.Errorf("unpack the source: %w", err)
		}
	}
}

func extract(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o755); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return root.Symlink(header.Linkname, header.Name)
	}
	out, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	// Times are kept for make's sake.
	return errors.Join(err, out.Close(), root.Chtimes(header.Name, header.ModTime, header.ModTime))
}
