package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

type file struct {
	// path has slashes on every system, as git's do.
	path string
	info fs.FileInfo
}

// list returns the regular files and links that belong to a folder.
func list(ctx context.Context, dir string, leaveOut []string) ([]file, error) {
	dir = realPath(dir)
	paths, err := candidates(ctx, dir)
	if err != nil {
		return nil, err
	}
	for _, unwanted := range leaveOut {
		if inside, err := filepath.Rel(dir, realPath(unwanted)); err == nil {
			paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasPrefix(path+"/", filepath.ToSlash(inside)+"/") })
		}
	}
	var files []file
	for _, path := range paths {
		switch info, err := os.Lstat(filepath.Join(dir, path)); {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR): // Tracked, but deleted.
		case err != nil:
			return nil, err
		case info.IsDir() && isRepository(filepath.Join(dir, path)): // A submodule, with ignore rules of its own.
			inner, err := list(ctx, filepath.Join(dir, path), leaveOut)
			if err != nil {
				return nil, err
			}
			for _, f := range inner {
				files = append(files, file{path + "/" + f.path, f.info})
			}
		case holdsCredentials(filepath.Join(dir, path), info):
		case info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0:
			files = append(files, file{path, info})
		}
	}
	return files, nil
}

// holdsCredentials knows the files of `gpumatrix credentials add`, under any name.
func holdsCredentials(path string, info fs.FileInfo) bool {
	const smallest, largest = 500, 1500
	if !info.Mode().IsRegular() || info.Size() < smallest || info.Size() > largest {
		return false
	}
	data, _ := os.ReadFile(path) // A fault shows again when it is packed.
	return bytes.Contains(data, []byte(`"gpumatrix_credentials":`))
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

func insideRepository(dir string) bool {
	return isRepository(dir) || dir != filepath.Dir(dir) && insideRepository(filepath.Dir(dir))
}

// whoeverOwnsIt lets git list a checkout of another user's, as a server's often is. Its
// file monitor is the one setting by which listing could run that user's program.
func whoeverOwnsIt() []string {
	return []string{"-c", "safe.directory=*", "-c", "core.fsmonitor=false"}
}

// covered reports whether a repository holds the folder, and does not ignore it whole.
func covered(ctx context.Context, dir string) bool {
	if isRepository(dir) {
		return true
	}
	_, notIgnored := git(ctx, dir, append(whoeverOwnsIt(), "check-ignore", "-q", ".")...)
	return insideRepository(dir) && notIgnored != nil
}

// candidates asks git, so that its ignore rules are never second-guessed.
func candidates(ctx context.Context, dir string) ([]string, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return withoutGit(dir)
	}
	options := whoeverOwnsIt()
	if !covered(ctx, dir) {
		// An empty repository still applies the folder's .gitignore files.
		empty, err := os.MkdirTemp("", "gpumatrix-git-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(empty) }()
		if _, err := git(ctx, empty, "init", "-q", "--bare", "--template="); err != nil {
			return nil, err
		}
		options = []string{"--git-dir", empty, "--work-tree", "."}
	}
	listing, err := git(ctx, dir, append(options, "ls-files", "-z", "--cached", "--others", "--exclude-standard")...)
	paths := strings.FieldsFunc(listing, func(r rune) bool { return r == 0 })
	slices.Sort(paths)
	return slices.Compact(paths), err // A file in a merge conflict is listed once for each side.
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir, command.Stderr = dir, &complaint
	// Inside a git hook, these would point every call at the hook's repository.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("ask git which files %s holds: %w: %s", dir, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(output), nil
}

// withoutGit lists every file, and refuses where that would take in what git ignores.
func withoutGit(dir string) (paths []string, err error) {
	needsGit := fmt.Errorf("%s has ignore rules that only git can apply; install git", dir)
	if insideRepository(dir) {
		return nil, needsGit
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git":
			return needsGit
		case entry.Name() == ".gitignore":
			// A state folder ignores itself whole.
			if rules, _ := os.ReadFile(filepath.Join(dir, path)); string(rules) != "*\n" {
				return needsGit
			}
			return fs.SkipDir
		case !entry.IsDir():
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}
