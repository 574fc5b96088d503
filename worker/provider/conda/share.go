package conda

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/source"
	"github.com/gpumatrix/gpumatrix/worker/provider/cache"
)

// shareSymlinked makes hard links of the symbolic links in an environment that lead into some packages' folders.
func shareSymlinked(contents []string, prefix string) error {
	var realContents []string
	for _, content := range contents {
		realContents = append(realContents, source.RealPath(content)+"/")
	}
	// stored maps a target's folder to its real path, or to "" if that is outside the packages, as a package's own link can make it.
	stored := map[string]string{}
	return filepath.WalkDir(prefix, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		target, err := os.Readlink(path)
		if err != nil || !filepath.IsAbs(target) {
			return err
		}
		dir, name := filepath.Split(target)
		realDir, known := stored[dir]
		if !known {
			realDir = source.RealPath(dir) + "/"
			if !slices.ContainsFunc(realContents, func(content string) bool { return strings.HasPrefix(realDir, content) }) {
				realDir = ""
			}
			stored[dir] = realDir
		}
		if realDir == "" {
			return nil
		}
		if err := os.Remove(path); err != nil {
			return err
		}
		return os.Link(realDir+name, path)
	})
}

// shareCopied makes hard links of the copies in an environment that are still as some packages' folders have them.
func shareCopied(contents []string, prefix string) error {
	stored := map[string]string{}
	for _, content := range contents {
		err := cache.EachFile(content, func(name string) error {
			stored[name] = content + name
			return nil
		})
		if err != nil {
			return err
		}
	}
	buffers := make([]byte, 2<<18)
	draft := filepath.Join(prefix, rand.Text())
	return cache.EachFile(prefix, func(name string) error {
		if stored[name] == "" || !sameFile(stored[name], prefix+name, buffers) {
			return nil
		}
		if err := os.Link(stored[name], draft); err != nil {
			return nil //nolint:nilerr // A file that cannot be linked stays a copy.
		}
		if err := os.Rename(draft, prefix+name); err != nil {
			return os.Remove(draft)
		}
		return nil
	})
}

// sameFile reports whether two files have one content, and are both programs or both not.
func sameFile(first, second string, buffers []byte) bool {
	var files [2]*os.File
	var infos [2]fs.FileInfo
	for i, path := range []string{first, second} {
		file, err := os.Open(path)
		if err != nil {
			return false
		}
		defer func() { _ = file.Close() }()
		infos[i], err = file.Stat()
		if err != nil {
			return false
		}
		files[i] = file
	}
	const ownerExecute = 0o100
	if infos[0].Size() != infos[1].Size() || (infos[0].Mode()^infos[1].Mode())&ownerExecute != 0 {
		return false
	}
	half := int64(len(buffers) / 2)
	for left := infos[0].Size(); left > 0; left -= half {
		a, b := buffers[:min(left, half)], buffers[half:half+min(left, half)]
		_, errA := io.ReadFull(files[0], a)
		_, errB := io.ReadFull(files[1], b)
		if errors.Join(errA, errB) != nil || !bytes.Equal(a, b) {
			return false
		}
	}
	return true
}
