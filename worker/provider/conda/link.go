package conda

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/internal/files"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/provider"
	"github.com/gpumatrix/gpumatrix/worker/sandbox"
)

// linker makes an environment of hard links to stored packages, with no network and no conda settings.
type linker struct {
	*Provider
	job      provider.Job
	lock     matrix.Lock
	prefix   string
	building *filelock.Lock
}

// link returns any sign that the sandbox refused the packages' scripts something.
//
// A confined install must not make hard links, since it could write through them. It makes symbolic links, or
// copies if there are scripts, which may expect real files. Either become hard links once it has ended.
func (l linker) link(ctx context.Context) (refused string, err error) {
	if l.job.Sandbox == nil {
		return l.create(ctx)
	}
	contents := l.contents()
	if !slices.ContainsFunc(contents, hasLinkScript) {
		refused, err = l.create(ctx, "--always-softlink")
		if err != nil || shareSymlinked(contents, l.prefix) == nil {
			return refused, err
		}
		// The file system may have no hard links.
		if err := files.RemoveDir(l.prefix); err != nil {
			return "", err
		}
	}
	refused, err = l.create(ctx, "--always-copy")
	if err != nil {
		return "", err
	}
	return refused, shareCopied(contents, l.prefix)
}

func (l linker) contents() (dirs []string) {
	for _, pkg := range l.lock.Packages {
		dirs = append(dirs, l.cache.Content(pkg))
	}
	return dirs
}

func hasLinkScript(content string) bool {
	scripts, _ := fs.Glob(os.DirFS(content), "*/.*-link.sh") // It fails only for a bad pattern.
	return len(scripts) > 0
}

func (l linker) create(ctx context.Context, options ...string) (refused string, err error) {
	staging, err := os.MkdirTemp(l.job.Scratch, "packages-")
	if err != nil {
		return "", err
	}
	list, err := l.stagePackages(staging)
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(l.prefix, 0o755); err != nil {
		return "", err
	}
	args := []string{
		"create", "--yes", "--no-rc", "--offline", "--prefix", l.prefix, "--file", list,
		"--no-pyc",                    // install adds the bytecode that is likely to be used.
		"--safety-checks", "disabled", // The cache has just measured each package.
	}
	out, err := l.mustRun(ctx, l.job, "install "+l.job.Environment.String(), call{
		args: append(args, options...), bare: true, cache: staging, holds: l.building,
		grant: &sandbox.Grant{Read: l.contents(), Write: append([]string{l.prefix, staging}, l.job.Own...)},
	})
	if err != nil {
		return "", err
	}
	for _, content := range l.contents() {
		if err := checkRewritten(content, l.prefix); err != nil {
			return "", err
		}
	}
	return l.job.Sandbox.Refusal(slices.Concat(out.stdout, []byte("\n"+out.messages))), nil
}

// stagePackages makes dir a package cache of links to the lock's stored packages. It returns the path of an explicit file that lists them.
func (l linker) stagePackages(dir string) (list string, err error) {
	lines := []string{"@EXPLICIT"}
	for _, pkg := range l.lock.Packages {
		line, err := l.cache.Line(l.lock.ID, pkg)
		if err != nil {
			return "", err
		}
		if err := os.Symlink(l.cache.Content(pkg), filepath.Join(dir, stem(pkg))); err != nil {
			return "", err
		}
		lines = append(lines, line)
	}
	list = filepath.Join(dir, "explicit.txt")
	return list, os.WriteFile(list, []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}
