package diagnose

import (
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
)

// missingFile holds what loaders and frameworks say of a file that they cannot find, by where they put its name.
var missingFile = [...][]string{
	before: {
		"cannot open shared object file", "not found", "was not found", "is not found", "is missing", "could not be found",
		"could not be loaded", "cannot be found", "cannot be loaded", "No such file or directory", "is not configured correctly",
		"does not exist", "is in your library path", "file too short", "invalid ELF header", "Kann die Shared-Object-Datei nicht",
		"ne peut ouvrir le fichier d'objet", "no se puede abrir el archivo del objeto",
	},
	after: {
		"could not dlopen", "couldn't open", "couldn't load", "could not locate", "could not find", "couldn't find", "cannot find",
		"cannot load", "can't load", "failed to load", "unable to load", "failed to open", "unable to open", "failed to dlopen", "error loading",
		"failure finding", "unable to dynamically load", "the third-party dynamic library", "which depends on", "unable to find",
		"unable to locate", "failed to find", "could not open", "could not load", "error loading shared library", "DllNotFoundException",
	},
}

// raised are the words of a load that ended the program, where another was only tried.
var raised = []string{
	"ImportError", "OSError", "RuntimeError", "NotFoundError", "ValueError", "Exception", "LinkError", "panicked", "error while loading",
	"Could not load library", "in your library path", "Failed to load NCCL",
}

// goesOn are the words of a program that does without what it could not load.
var goesOn = []string{"Failed to load image Python extension", "this is normal", "can be ignored", "can ignore", "safe to ignore", "safely ignore"}

var untranslatable = pattern(`\w+: [\w.+-]+: [\p{Han}\p{Cyrillic}\p{Hangul}]`)

// missing makes the rules for one class of file, by where its name may stand.
func missing(r rule) []rule {
	// A file with a symbol or a version that does not fit was found.
	r.unlessLine = append(r.unlessLine, "undefined symbol", "required by")
	r.unless = slices.Concat(r.unless, goesOn, []string{"Searching in backup paths", "WinError 1455", "WinError 127", "WinError 193", "WinError 1114"})
	named, follows := r, r
	named.side, named.says = before, missingFile[before]
	follows.side, follows.says = after, missingFile[after]
	// The loader's own words name the file that is missing, which may be a dependency of the one asked for.
	follows.unless = slices.Concat(r.unless, []string{"cannot open shared object file"})
	// The loader's words in another script have no letters to search for.
	translated := r
	translated.side, translated.says, translated.match = after, []string{"ImportError", "OSError"}, untranslatable
	return []rule{named, follows, translated}
}

// isOptional recognises the libraries that frameworks try, and run on the GPU without.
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
	return !known && !IsZlib(fileName) && !IsVisualC(fileName)
}

func startsWith(prefixes ...string) func(string) bool {
	return func(fileName string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(fileName, prefix) })
	}
}

var libraryRules = slices.Concat(
	missing(rule{cause: matrix.CauseCUDALibraryMissing, library: isKind(cuda.Toolkit, false), clearedBy: gpuWorked | excused}),
	missing(rule{
		cause: matrix.CauseCUDALibraryMissing, library: isKind(cuda.Toolkit, true), with: raised, notInWarning: true,
		unlessLine: []string{"dlerror", "TF-TRT Warning"}, clearedBy: gpuWorked | progressed | excused,
	}),
	missing(rule{cause: matrix.CauseCuDNNMissing, library: isKind(cuda.CuDNN, false), clearedBy: gpuWorked}),
	missing(rule{cause: matrix.CauseCuDNNMissing, library: IsZlib, clearedBy: gpuWorked}),
	missing(rule{cause: matrix.CauseHostABI, library: IsVisualC, rank: symptom, notInWarning: true, clearedBy: gpuWorked | progressed}),
	missing(rule{cause: matrix.CauseDriverBroken, library: isKind(cuda.Driver, false), clearedBy: gpuWorked}),
	missing(rule{
		cause: matrix.CauseDriverBroken, library: isKind(cuda.Driver, true), clearedBy: gpuWorked | progressed, notInWarning: true,
		with: []string{"error", "exception", "NVIDIA-SMI"}, unlessLine: []string{"dlerror"},
	}),
	missing(rule{
		cause: matrix.CauseCPUOnlyBuild, library: startsWith("libtorch_cuda.so", "libc10_cuda.so"), rank: symptom, notInWarning: true,
		advice: "An extension built for CUDA was loaded into a PyTorch that has no CUDA libraries. Install a CUDA build of PyTorch.",
	}),
	missing(rule{
		cause: matrix.CausePackageConflict, kind: KindExtension, library: startsWith("libtorch_cuda_cu.so", "libtorch_cuda_cpp.so"), rank: symptom, notInWarning: true,
		advice: "An extension was built for another PyTorch. Install the build of it that is made for this PyTorch and its CUDA.",
	}),
	missing(rule{
		cause: matrix.CauseUnknown, library: isForeign, rank: foreign, with: raised, notInWarning: true,
		unlessLine: []string{"dlerror"}, clearedBy: gpuWorked | progressed,
	}),
	unnamedLibraryRules,
)

// unnamedLibraryRules are for messages that name no file. They give way to those that do.
var unnamedLibraryRules = []rule{
	{
		cause: matrix.CauseCuDNNMissing, rank: symptom, clearedBy: gpuWorked,
		says: []string{
			"cannot load cudnn", "unable to load cuDNN", "could not load cudnn", "failed to load cudnn", "could not find cudnn",
			"cannot find cudnn", "cudnn_dso_handle should not be null", "cuDNN is not installed", "cudnn library not found",
			"cudnn library is not found", "cuDNN could not be loaded", "cudnn.h: No such file", "cannot open include file: 'cudnn",
			"cannot find -lcudnn", "could not find any cudnn", "could not find any libcudnn", "CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED",
			"cannot load symbol cudnn", "cudnn_version.h: No such file", "cuDNN is not available", "cuDNN is not enabled",
		},
		unlessLine: []string{"missing: CUDNN", "skip", "algorithm"},
	},
	{
		cause: matrix.CauseCuDNNMissing, rank: suspect, needs: failed,
		says: []string{"could NOT find CUDNN", "cuDNN not found"},
	},
	{
		cause: matrix.CauseCUDALibraryMissing, rank: symptom, clearedBy: gpuWorked,
		says: []string{
			"libNVVM cannot be found", "library nvvm not found", "failed to open nvvm", "Missing libdevice file",
			"nvrtc: error: failed to load builtins", "Unable to load cuBLAS", "Unable to load cuSOLVER",
			"Unable to load cuFFT", "Unable to load cuPTI", "CUDA runtime library not found", "cuda_runtime.h: No such file",
			"cuda_runtime_api.h: No such file", "cuda.h: No such file", "cublas_v2.h: No such file", "cusparse.h: No such file",
			"cannot open source file \"cuda_", "cannot open include file: 'cuda_runtime", "cannot find -lcudart", "cannot find -lcublas",
			"cannot find -lcurand", "cannot find -lcusparse", "cannot find -lcufft", "cannot find -lnvrtc",
			"CUDA_HOME environment variable is not set", "No CMAKE_CUDA_COMPILER could be found", "Failed to auto-detect CUDA root",
			"Failed to find CUDA headers",
		},
	},
	{
		cause: matrix.CauseCUDALibraryMissing, kind: KindShadowed, rank: symptom, clearedBy: gpuWorked, says: []string{"Unable to load cuSPARSE"},
		advice: "JAX says this also where cuSPARSE is installed, but an older toolkit's nvJitLink is found first. " +
			"If JAX was installed with NVIDIA's wheels, take other toolkits off LD_LIBRARY_PATH. Otherwise install the toolkit that it was built for.",
	},
	{
		cause: matrix.CauseCUDALibraryMissing, kind: KindLinker, rank: symptom, clearedBy: gpuWorked | installed,
		says: []string{"cannot find -lcuda"}, match: pattern(`cannot find -lcuda\b`),
		advice: "The linker needs a file named libcuda.so, and the driver may have only libcuda.so.1. That is no fault of the driver. " +
			"Put a link of that name, or the toolkit's lib64/stubs folder, on LIBRARY_PATH.",
	},
	{cause: matrix.CauseCUDALibraryMissing, rank: warning, clearedBy: gpuWorked, says: []string{"Cannot dlopen some GPU libraries"}},
	{
		cause: matrix.CauseCUDALibraryMissing, rank: suspect, needs: failed, clearedBy: gpuWorked | progressed | installed,
		says: []string{
			"nvcc: command not found", "nvcc: not found", "nvcc not found", "nvcc was not found", "could not find nvcc", "failed to find nvcc",
			"nvcc: No such file", "No such file or directory: 'nvcc'", "No such file or directory: '/usr/local/cuda/bin/nvcc'",
			"'nvcc' is not recognized", "CUDA Toolkit not found", "Could NOT find CUDA", "Specify CUDA_TOOLKIT_ROOT_DIR",
			"libcudart.so not found", "CUDA_HOME does not exist", "cudart library not found", "cublas library not found",
			"No cudart library found", "CUDA runtime not found", "CUDA libraries not found",
		},
	},
	{
		cause: matrix.CauseCUDALibraryMissing, rank: symptom, clearedBy: gpuWorked, kind: KindXLACompiler, advice: xlaAdvice,
		// Where ptxas is missing in a mere warning, the driver compiles in its place.
		says: []string{"libdevice not found at", "No PTX compilation provider is available", "Error: Can't find ptxas binary"},
	},
	{
		cause: matrix.CauseCUDALibraryMissing, rank: suspect, needs: gpuFailed,
		says: []string{
			"Can't find libdevice directory", "Couldn't invoke ptxas", "Couldn't find a suitable version of ptxas", "Failed to launch ptxas",
		},
		kind: KindXLACompiler, advice: xlaAdvice,
	},
	{
		cause: matrix.CauseCUDALibraryMissing, rank: warning, clearedBy: gpuWorked, advice: onnxAdvice,
		says: []string{"Failed to create CUDAExecutionProvider. Require", "CUDA_PATH is set but CUDA wasn", "LoadLibrary failed with error 126"},
		with: []string{"CUDAExecutionProvider", "providers_cuda", "CUDA_PATH"},
	},
	{
		cause: matrix.CauseCUDALibraryMissing, rank: warning, clearedBy: gpuWorked, advice: onnxAdvice,
		says: []string{"Require cuDNN"}, match: onnxRequires,
	},
}

// onnxRequires is what ONNX Runtime says whenever its CUDA provider does not load. It gives the versions of its own build, and has compared none.
var onnxRequires = pattern(`Require cuDNN (?P<cudnn>\d+)\.\*? and CUDA (?P<cuda>\d+)\.`)

const onnxAdvice = "ONNX Runtime could not load its CUDA provider, and does not say which library it lacks. " +
	"Install the CUDA and cuDNN that it was built for, and put both on PATH (LD_LIBRARY_PATH on Linux)."

const xlaAdvice = "XLA needs the toolkit's compiler (ptxas and libdevice). Install cuda-nvcc for the build's CUDA, or set XLA_FLAGS=--xla_gpu_cuda_data_dir."
