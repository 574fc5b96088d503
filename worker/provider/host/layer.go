package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gpumatrix/gpumatrix/matrix/version"
	"github.com/gpumatrix/gpumatrix/worker/provider"
)

// addLayer puts a virtual environment over the machine's Python: it sees the machine's
// packages, and pip installs into it alone. It is written by hand because the venv
// module takes longer than a short test, and would not see a Python that is itself
// a virtual environment.
func (p *python) addLayer(scratch string, installation *provider.Installation) error {
	root := filepath.Join(scratch, "venv")
	name := "python" + version.Truncate(p.Version, 2)
	bin, site := filepath.Join(root, "bin"), filepath.Join(root, "lib", name, "site-packages")
	interpreter, err := filepath.EvalSymlinks(p.Executable)
	if err != nil {
		return err
	}
	sites, err := json.Marshal(p.Sites) // A JSON list of strings is Python too.
	if err != nil {
		return err
	}
	err = errors.Join(
		os.MkdirAll(bin, 0o700),
		os.MkdirAll(site, 0o700),
		os.Symlink("lib", filepath.Join(root, "lib64")),
		os.WriteFile(filepath.Join(root, "pyvenv.cfg"), fmt.Appendf(nil, "home = %s\ninclude-system-site-packages = false\n", filepath.Dir(interpreter)), 0o600),
		os.WriteFile(filepath.Join(site, "host.pth"), fmt.Appendf(nil, "import site; list(map(site.addsitedir, %s))\n", sites), 0o600),
		os.WriteFile(filepath.Join(bin, "pip"), []byte("#!/bin/sh\nexec \"${0%/*}/python\" -m pip \"$@\"\n"), 0o700),
		os.Symlink("pip", filepath.Join(bin, "pip3")),
		os.Symlink(interpreter, filepath.Join(bin, "python")),
		os.Symlink("python", filepath.Join(bin, "python3")),
		os.Symlink("python", filepath.Join(bin, name)),
	)
	installation.Python = filepath.Join(bin, "python")
	installation.Writable = []string{root}
	installation.Variables["VIRTUAL_ENV"] = root
	installation.Variables.Prepend("PATH", bin)
	// The machine's own scripts, such as pytest, start the machine's Python.
	installation.Variables.Prepend("PYTHONPATH", site)
	return err
}
