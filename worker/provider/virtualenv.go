package provider

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gpumatrix/gpumatrix/matrix/version"
)

// VirtualEnv is a virtual environment for a version of Python.
type VirtualEnv struct{ Root, Version string }

func (v VirtualEnv) name() string { return "python" + version.Truncate(v.Version, 2) }

// Site is its folder of packages.
func (v VirtualEnv) Site() string { return filepath.Join(v.Root, "lib", v.name(), "site-packages") }

// Make writes it by hand, because the venv module takes longer than a short test.
func (v VirtualEnv) Make(python string, seesItsPackages bool) error {
	interpreter, err := filepath.EvalSymlinks(python)
	if err != nil {
		return err
	}
	bin := filepath.Join(v.Root, "bin")
	settings := fmt.Appendf(nil, "home = %s\ninclude-system-site-packages = %t\n", filepath.Dir(interpreter), seesItsPackages)
	return errors.Join(
		os.MkdirAll(bin, 0o700),
		os.MkdirAll(v.Site(), 0o700),
		os.Symlink("lib", filepath.Join(v.Root, "lib64")),
		os.WriteFile(filepath.Join(v.Root, "pyvenv.cfg"), settings, 0o600),
		os.WriteFile(filepath.Join(bin, "pip"), []byte("#!/bin/sh\nexec \"${0%/*}/python\" -m pip \"$@\"\n"), 0o700),
		os.Symlink("pip", filepath.Join(bin, "pip3")),
		os.Symlink(interpreter, filepath.Join(bin, "python")),
		os.Symlink("python", filepath.Join(bin, "python3")),
		os.Symlink("python", filepath.Join(bin, v.name())),
	)
}

// Activate makes it an installation's Python.
func (v VirtualEnv) Activate(in *Installation) {
	in.Python, in.Variables["VIRTUAL_ENV"] = filepath.Join(v.Root, "bin", "python"), v.Root
	in.Variables.Prepend("PATH", filepath.Dir(in.Python))
}
