package source

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Checkout is where a folder stands in its git repository.
type Checkout struct {
	// Commit is empty for a folder that no commit holds.
	Commit string
	// Branch is empty where HEAD is detached.
	Branch string
	// Uncommitted names a file by which the folder's archive differs from the commit, if one does.
	Uncommitted string
}

// ReadCheckout looks at the folder as Pack does, and writes nothing in its repository.
func ReadCheckout(ctx context.Context, dir string, leaveOut []string) (c Checkout, err error) {
	dir = realPath(dir)
	prefix, held := folderInRepository(ctx, dir)
	if !held {
		return c, nil
	}
	// This fails before a repository's first commit.
	head, _ := git(ctx, dir, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
	names := strings.Split(head, "\n")
	if len(names) < 2 {
		return c, ctx.Err()
	}
	c.Commit = names[0]
	if branch, attached := strings.CutPrefix(names[1], "refs/heads/"); attached {
		c.Branch = branch
	}

	args := []string{"--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none", "--", "."}
	for _, unwanted := range leaveOut {
		if inside, err := filepath.Rel(dir, realPath(unwanted)); err == nil && filepath.IsLocal(inside) && inside != "." {
			args = append(args, ":(exclude,literal)"+filepath.ToSlash(inside))
		}
	}
	status, err := git(ctx, dir, args...)
	for line := range strings.FieldsFuncSeq(status, func(r rune) bool { return r == 0 }) {
		path := strings.TrimPrefix(line[len("XY "):], prefix)
		if info, err := os.Lstat(filepath.Join(dir, path)); err != nil || !holdsCredentials(filepath.Join(dir, path), info) {
			c.Uncommitted = path
			break
		}
	}
	return c, err
}

// PathInRepository is a file's path from its repository's root. For a file in none, it is the path as given.
func PathInRepository(ctx context.Context, file string) string {
	if prefix, held := folderInRepository(ctx, realPath(filepath.Dir(file))); held {
		return prefix + filepath.Base(file)
	}
	return filepath.ToSlash(filepath.Clean(file))
}

// folderInRepository is empty for the root, and otherwise ends in a slash.
func folderInRepository(ctx context.Context, dir string) (prefix string, held bool) {
	if _, err := exec.LookPath("git"); err != nil || !covered(ctx, dir) {
		return "", false
	}
	prefix, err := git(ctx, dir, "rev-parse", "--show-prefix")
	return strings.TrimSuffix(prefix, "\n"), err == nil
}
