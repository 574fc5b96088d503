package diagnose

import (
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
)

// What loaders and frameworks say of a file that they cannot find, by where they put its name.
var missingFile = [...][]string{
	before: {
		"cannot open shared object file", "not found in the system path", "was not found", "is missing from your computer",
		"is not found or cannot be loaded", "could not be found", "could not be loaded", "cannot be found", "not found in any environmental path",
	},
	after: {
		"could not load dynamic library", "could not dlopen library", "couldn't open CUDA library", "could not load library",
		"could not locate", "could not find", "couldn't find", "cannot find", "cannot load", "can't load", "failed to load", "unable to load",
		"failed to open", "unable to open", "failed to dlopen", "error loading", "failure finding", "unable to dynamically load",
		"the third-party dynamic library", "which depends on", "unable to find", "unable to locate",
	},
}

// raised are the words of a load that ended the program, where another was only tried.
var raised = []string{"ImportError", "OSError", "RuntimeError", "FileNotFoundError", "Exception", "error while loading shared libraries", "LinkError", "panicked"}

// goesOn are the words of a program that does without what it could not load.
var goesOn = []string{"Failed to load image Python extension", "TF-TRT Warning", "this is normal", "can be ignored", "can ignore", "safe to ignore", "safely ignore"}

// missing makes the rules for one class of file: one for each side on which its name may stand.
func missing(r rule) []rule {
	// A file with a symbol or a version that does not fit was found.
	r.unlessLine = append(r.unlessLine, "undefined symbol", "required by", "WinError 1455", "WinError 127", "WinError 193", "WinError 1114")
	r.unless = append(r.unless, goesOn...)
	named, follows := r, r
	named.side, named.says, named.exactly = before, missingFile[before], []string{"=> not found", "dll not found", "so not found"}
	follows.side, follows.says = after, missingFile[after]
	return []rule{named, follows}
}

// isOptional knows the libraries that frameworks try, and run on the GPU without.
func isOptional(fileName string) bool {
	library, _ := cuda.ParseLibrary(fileName)
	return library.Product != "" || slices.Contains([]string{"cupti", "nvtoolsext", "cufile", "nvidia-ml", "nvcuvid", "nvidia-encode"}, library.Name) ||
		fileName == "libnvrtc.so" || fileName == "libcuda.so"
}

func isKind(kind cuda.Kind, optional bool) func(string) bool {
	return func(fileName string) bool {
		library, _ := cuda.ParseLibrary(fileName)
		return library.Kind == kind && isOptional(fileName) == optional
	}
}

func isForeign(fileName string) bool {
	_, known := cuda.ParseLibrary(fileName)
	return !known
}

func startsWith(prefixes ...string) func(string) bool {
	return func(fileName string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(fileName, prefix) })
	}
}

var libraryRules = slices.Concat(
	missing(rule{cause: matrix.CauseCUDALibraryMissing, library: isKind(cuda.Toolkit, false), clearedBy: gpuWorked, unless: []string{"Ignore above cudart dlerror"}}),
	// TensorFlow tries cudart on import, on machines with no GPU too.
	missing(rule{cause: matrix.CauseCUDALibraryMissing, library: startsWith("libcudart", "cudart"), clearedBy: gpuWorked, needs: gpuFailed}),
	missing(rule{cause: matrix.CauseCUDALibraryMissing, library: isKind(cuda.Toolkit, true), with: raised, unlessLine: []string{"warn", "dlerror"}, clearedBy: gpuWorked}),
	missing(rule{cause: matrix.CauseCuDNNMissing, library: isKind(cuda.CuDNN, false), clearedBy: gpuWorked}),
	missing(rule{cause: matrix.CauseDriverBroken, library: isKind(cuda.Driver, false), clearedBy: gpuWorked}),
	missing(rule{
		cause: matrix.CauseDriverBroken, library: isKind(cuda.Driver, true), clearedBy: gpuWorked, unlessLine: []string{"warn"},
		with: append([]string{"nvidia-container", "NVIDIA-SMI", "NVMLError"}, raised...),
	}),
	missing(rule{
		cause: matrix.CauseCPUOnlyBuild, library: startsWith("libtorch_cuda.so", "libc10_cuda.so"), rank: symptom, unlessLine: []string{"warn"},
		advice: "An extension built for CUDA was loaded into a PyTorch that has no CUDA libraries. Install a CUDA build of PyTorch.",
	}),
	missing(rule{
		cause: matrix.CausePackageConflict, library: startsWith("libtorch_cuda_cu.so", "libtorch_cuda_cpp.so"), rank: symptom, unlessLine: []string{"warn"},
		advice: "An extension was built for another PyTorch. Install the build of it that is made for this PyTorch and its CUDA.",
	}),
	missing(rule{cause: matrix.CauseUnknown, library: isForeign, rank: vague, with: raised, unlessLine: []string{"warn", "dlerror"}, clearedBy: gpuWorked}),
)
