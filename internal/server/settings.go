package server

import (
	"path/filepath"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/project"
	"github.com/gpumatrix/gpumatrix/matrix/yamlfile"
)

// Settings is the file that --config names.
type Settings struct {
	Projects []ProjectSettings
}

// ProjectSettings is a matrix that the server runs by itself.
type ProjectSettings struct {
	Name string
	// Matrix is its file.
	Matrix string
}

type settingsReader struct {
	yamlfile.Reader
	Settings
}

// LoadSettings reads a server's settings. Paths in them start from their own folder.
func LoadSettings(file string) (Settings, error) {
	data, err := project.ReadSettings(file)
	if err != nil {
		return Settings{}, badinput.Errorf("--config: %w", err)
	}
	r := &settingsReader{Reader: yamlfile.Reader{Problems: yamlfile.Problems{File: file}}}
	if root := r.Document(data, "write `projects:` in it, or leave out --config"); root != nil {
		r.Mapping(root, "the server's settings", yamlfile.Fields{"projects": r.readProjects})
	}
	return r.Settings, badinput.Mark(r.OrNil())
}

func (r *settingsReader) readProjects(all yamlfile.Entry) {
	if yamlfile.IsNull(all.Value) {
		return
	}
	for _, e := range r.Entries(all.Value, all.Key) {
		if bus.CheckIdentity(e.Key) != nil {
			r.Add(e.Line, yamlfile.Quote(e.Key)+" cannot name a project", "use up to 63 letters, digits, - and _")
		}
		p, problems := ProjectSettings{Name: e.Key}, len(r.List)
		r.Section(yamlfile.Fields{"matrix": r.Into(&p.Matrix, yamlfile.AnyText)})(e)
		if p.Matrix == "" && len(r.List) == problems {
			r.Add(e.Line, e.Key+" has no matrix file", "add one, as in `matrix: /srv/"+e.Key+"/gpumatrix.yaml`")
		}
		p.Matrix = r.path(p.Matrix)
		r.Projects = append(r.Projects, p)
	}
}

func (r *settingsReader) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(r.File), path)
}
