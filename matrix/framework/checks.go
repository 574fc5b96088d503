package framework

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/lazyregexp"
	"github.com/gpumatrix/gpumatrix/internal/yamlfile"
	"github.com/gpumatrix/gpumatrix/matrix/version"
)

// A definition's values become arguments of solvers and parts of paths, so each must match a narrow pattern.
const (
	distribution = `[A-Za-z0-9][\w.-]*`
	extras       = `(\[[\w., -]*\])?`
	clause       = `(===?|[<>]=?|[!~]=) *\w[\w.*+!-]* *(, *|$)`
)

var (
	// A name has no hyphen, since one ends it in a cell's ID.
	namePattern        = lazyregexp.New(`^[a-z][a-z0-9_]{0,39}$`)
	requirementPattern = lazyregexp.New(`^` + distribution + extras + ` *(` + clause + `)*$`)

	checkAlias  = matching(`^[a-z][a-z0-9_.-]{0,39}$`, "an alias", "use up to 40 lower-case letters, digits, _, . and -")
	checkModule = matching(`^[A-Za-z_]\w*$`, "a top-level Python module", "write the name that follows `import`, with no dots")

	checkCondaName    = matching(`^[a-z0-9_][a-z0-9_.-]*$`, "a conda package's name", "write the name alone, in lower case")
	checkBuildPattern = matching(`^[\w*.+]+$`, "a pattern of build strings", `write one such as "*cuda*"`)
	checkCondaSpec    = matching(`^[a-z0-9_][a-z0-9_.-]*( [\d*<>=!][\w*.,<>=!|]*( [\w*.+]+)?)?$`,
		"a conda spec", `write a name, and perhaps a version and a build after spaces: "pytorch >=2 *cuda*"`)

	checkDistribution = matching(`^`+distribution+extras+`$`, "a distribution's name", "write the name and perhaps extras, with no version")
	checkRequirement  = matching(requirementPattern.String(), "a requirement for pip", `write a name, and perhaps extras and versions: "numpy>=2"`)
	checkBound        = matching(`^`+distribution+` *(`+clause+`)+$`, "a dependency with a bound", `write one such as "numpy<2"`)
	checkIndexFolder  = matching(`^[a-z0-9]+$`, "a folder of PyTorch's index", `write one such as cpu or "cu${cuda_digits}"`)

	checkLibrary = yamlfile.OneOf("library", "cudart", "nvrtc", "cublas", "cufft", "curand", "cusolver", "cusparse", "cudnn")
)

// reservedNames would make a cell's ID read as that of an axis or a platform.
var reservedNames = []string{"framework", "version", "cuda", "cudnn", "python", "platform", "arch", "driver", "cpu", "linux", "osx", "win"}

// IsName reports whether a text can name a framework. Such a name is safe in a path, a URL and a shell.
func IsName(text string) bool {
	return namePattern.MatchString(text) && !slices.Contains(reservedNames, text)
}

// IsRequirement reports whether a text names a package of an index for pip, and no URL, path or option.
func IsRequirement(text string) bool { return requirementPattern.MatchString(text) }

func matching(pattern, what, hint string) yamlfile.Check {
	compiled := lazyregexp.New(pattern)
	return func(text string) (string, *yamlfile.Mistake) {
		if !compiled.MatchString(text) {
			return "", yamlfile.Wrong(yamlfile.Quote(text)+" is not "+what, hint)
		}
		return text, nil
	}
}

func checkName(text string) (string, *yamlfile.Mistake) {
	if IsName(text) {
		return text, nil
	}
	wrong := yamlfile.Wrong(yamlfile.Quote(text)+" cannot name a framework", "use up to 40 lower-case letters, digits and _, starting with a letter")
	plain := strings.ToLower(nameSeparators.ReplaceAllString(text, "_"))
	switch {
	case slices.Contains(reservedNames, plain):
		wrong.Hint = "it has a meaning in cells' IDs, so choose another"
	case IsName(plain):
		wrong.Hint = "write " + plain + ", and list other spellings under aliases"
	}
	return "", wrong
}

func checkVersion(text string) (string, *yamlfile.Mistake) {
	if !version.Valid(text) {
		return "", yamlfile.Wrong(yamlfile.Quote(text)+" is not a version", "write numbers joined by dots")
	}
	return text, nil
}

func checkProbePath(text string) (string, *yamlfile.Mistake) {
	if path.Ext(text) != ".py" {
		return "", yamlfile.Wrong(yamlfile.Quote(text)+" is not a Python file", "name a .py file that lies beside the definition")
	}
	return CheckPath(text)
}

func checkFilePattern(text string) (string, *yamlfile.Mistake) {
	_, err := path.Match(text, "")
	if err != nil || !fs.ValidPath(text) || strings.Contains(text, "**") || strings.Contains(text, `\`) {
		return "", yamlfile.Wrong(yamlfile.Quote(text)+" is not a pattern of files within site-packages",
			`write one such as "torch/lib/*.so", with a * for each folder and no ..`)
	}
	return text, nil
}
