// Package source carries the user's folder to the cells that test it.
//
// Unpack does not trust an archive: nothing that it holds lands outside the target folder.
package source

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// maxBytes bounds a folder, of which every cell gets a copy.
const maxBytes = 1 << 30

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
		if total += f.info.Size(); total > maxBytes {
			largest := slices.MaxFunc(files, func(a, b file) int { return cmp.Compare(a.info.Size(), b.info.Size()) })
			return "", &TooLargeError{dir, largest.path}
		}
	}
	archive, hash := tar.NewWriter(w), sha256.New()
	for _, f := range files {
		if err := errors.Join(ctx.Err(), add(archive, hash, dir, f)); err != nil {
			return "", fmt.Errorf("pack %s: %w", f.path, err)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), archive.Close()
}

func add(archive *tar.Writer, hash io.Writer, dir string, f file) (err error) {
	path := filepath.Join(dir, f.path)
	header := &tar.Header{Name: f.path, Mode: int64(f.info.Mode().Perm()), ModTime: f.info.ModTime(), Format: tar.FormatPAX}
	_, _ = fmt.Fprintf(hash, "%q %s %d\n", f.path, f.info.Mode(), f.info.Size())
	if f.info.Mode()&fs.ModeSymlink != 0 {
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(path); err != nil {
			return err
		}
		_, _ = io.WriteString(hash, header.Linkname)
		return archive.WriteHeader(header)
	}
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	header.Typeflag, header.Size = tar.TypeReg, f.info.Size()
	if err = archive.WriteHeader(header); err == nil {
		_, err = io.CopyN(io.MultiWriter(archive, hash), content, header.Size)
	}
	return errors.Join(err, content.Close())
}

// Unpack fills an existing folder from an archive.
func Unpack(r io.Reader, dir string) (err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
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
