package diagnose

import (
	"slices"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// These are the words in which any program may complain.
var (
	tooOld = []string{
		"too old", "outdated", "insufficient", "older than", "lower than", "less than the minimum", "or newer", "or later", "or higher",
		"or above", "and above", "at least", "minimum", "must be >=", "is required", "requires", "require", "please upgrade", "please update",
		"old release", "old version",
	}
	clashes     = []string{"mismatch", "mismatches", "mismatched", "does not match", "doesn't match", "do not match", "incompatible", "not compatible", "differs from", "unmatched"}
	unsupported = []string{"unsupported", "not supported", "isn't supported", "does not support", "doesn't support", "only supports", "only supported", "no longer supported"}
	absent      = []string{
		"not found", "not be found", "could not find", "cannot find", "can't find", "unable to find", "failed to find", "not installed",
		"is missing", "could not load", "cannot load", "unable to load", "failed to load", "not be loaded", "unable to dynamically load",
		"could not locate", "unable to locate", "couldn't find", "couldn't load", "can't load", "cannot locate", "failed to locate",
		"not be located", "not be detected", "failed to detect", "could not detect", "unable to detect",
	}
	notAbsent = []string{"No module named", "algorithm", "engine", "symbol", "plan", "kernel image", "cuda_driver.cc", "cudart_stub.cc", "as a module"}
	gpu       = []string{"CUDA", "GPU", "NVIDIA"}
)

// looseRules read an error that no other rule knows by its subject and its complaint.
// Of two that one phrase triggers, the first wins.
var looseRules = loosely([]rule{
	{
		cause: matrix.CauseArchUnsupported, says: slices.Concat(tooOld, clashes, unsupported, []string{"not compiled for", "not built for", "without support for", "no support for"}),
		onLine: [][]string{{
			"compute capabilit", "CUDA capabilit", "device capabilit", "GPU arch", "CUDA arch", "SM version", "SM arch", "Ampere", "Hopper",
			"Turing GPU", "Volta", "Blackwell", "sm_3", "sm_5", "sm_6", "sm_7", "sm_8", "sm_9", "sm_10", "sm_12",
		}},
		facts: pattern(`(?:\b(?:your|this|current|found|got|has)\b[a-z :(]{0,40}?|capability of [\w #]{1,20}? is '?)(?:sm_?|compute_)?(?P<arch>\d\d?\.\d|\d{2,3})\b`),
	},
	{cause: matrix.CauseDriverBroken, says: clashes, onLine: [][]string{{"driver"}, {"kernel module", "NVML", "kernel version"}}},
	{
		cause: matrix.CauseDriverTooOld, says: slices.Concat(tooOld, []string{"newer driver", "update your", "upgrade your", "only supports"}),
		onLine: [][]string{{"driver"}, gpu, {"version", "too old", "newer", "or later", "or higher"}}, unlessLine: []string{"cuda_driver.cc"},
	},
	{
		cause: matrix.CauseCuDNNMismatch, says: slices.Concat(tooOld, clashes, unsupported), when: isNotONNXRequires,
		onLine: [][]string{{"cuDNN"}, {"version", "release", "cuDNN library", "cuDNN v", "cuDNN 5", "cuDNN 6", "cuDNN 7", "cuDNN 8", "cuDNN 9"}},
		facts:  pattern(`(?:requires?|needs?|at least|(?:compiled|built) (?:with|against|for)|expected) (?:cuDNN )?(?:version )?[>= v"]*(?P<cudnn>VERSION)|cuDNN (?P<cudnn>VERSION) (?:or \w+ )?is required`),
	},
	{
		cause: matrix.CauseCUDAMismatch, says: slices.Concat(tooOld, clashes, unsupported), when: isNotONNXRequires,
		onLine: [][]string{{
			"CUDA version", "version of CUDA", "CUDA toolkit", "CUDA runtime version", "CUDA major", "nvcc version", "ptxas version",
			"NVRTC version", "CUDA 9", "CUDA 10", "CUDA 11", "CUDA 12", "CUDA 13", "CUDA 14",
		}},
		facts: pattern(`(?:requires?|needs?|at least|supported (?:on|with)|(?:compiled|built) (?:with|against|for)) CUDA (?:toolkit )?(?:version )?[>= v]*(?P<cuda>VERSION)|CUDA (?P<cuda>VERSION) (?:or \w+ )?is required`),
	},
	{cause: matrix.CauseCuDNNMissing, says: absent, onLine: [][]string{{"cuDNN"}}, unlessLine: notAbsent},
	{cause: matrix.CauseCuDNNMissing, says: []string{"no cuDNN", "missing cuDNN"}, unlessLine: notAbsent},
	{
		cause: matrix.CauseCUDALibraryMissing,
		says: []string{
			"no CUDA runtime library", "no CUDA toolkit", "no CUDA toolset", "no CUDA installation", "no CUDA compiler", "no CUDA libraries",
			"missing CUDA libraries", "missing CUDA toolkit", "no nvcc",
		},
	},
	{
		cause: matrix.CauseCUDALibraryMissing, says: absent, unlessLine: notAbsent,
		onLine: [][]string{{
			"cudart", "cuBLAS", "cuSPARSE", "cuSOLVER", "cuFFT", "cuRAND", "NVRTC", "nvJitLink", "NVVM", "libdevice", "ptxas", "nvcc",
			"CUDA toolkit", "CUDA runtime", "CUDA installation", "CUDA librar", "CUDA path", "CUDA_HOME", "CUDA root",
		}},
	},
	{
		cause: matrix.CauseDriverBroken, says: slices.Concat(absent, []string{"not loaded", "not running"}), unlessLine: notAbsent, kind: KindNoDriver, advice: noDriver,
		onLine: [][]string{{"CUDA driver", "NVIDIA driver", "GPU driver", "NVIDIA kernel module", "UVM kernel module", "nvidia-uvm", "NVML", "dev/nvidia"}},
	},
	{
		cause: matrix.CauseDriverBroken, kind: KindNoDriver, advice: noDevice,
		says: []string{
			"GPU device not found", "CUDA device not found", "no GPU found", "no GPUs found", "no GPU detected", "no GPUs detected",
			"no CUDA device", "no CUDA devices", "no CUDA capable", "no NVIDIA GPU", "no NVIDIA GPUs", "no usable GPU",
		},
	},
	{
		cause: matrix.CauseCPUOnlyBuild, onLine: [][]string{gpu}, unlessLine: []string{"NUMA", "TORCH_USE_CUDA_DSA", "map_location", "cuDNN", "TensorRT", "NCCL", "MPI"},
		says: []string{
			"not compiled with", "not built with", "not been compiled with", "not been built with", "compiled without", "built without",
			"support is not enabled", "support not enabled", "not enabled in this build", "CPU-only build", "CPU-only version", "CPU version of",
			"recompile with", "rebuild with",
		},
	},
	{
		cause: matrix.CauseOutOfMemory, onLine: [][]string{{"memory", "buffer", "bytes", "MiB", "GiB", "VRAM", "tensor"}},
		says: []string{
			"failed to allocate", "unable to allocate", "could not allocate", "cannot allocate", "can't allocate", "couldn't allocate",
			"allocation failed", "not enough memory", "insufficient memory", "not enough free", "insufficient free", "not enough device",
			"insufficient device", "memory exhausted",
		},
		unlessLine: append([]string{"shared memory", "TLS block"}, triesAgain...),
	},
	{cause: matrix.CauseHostABI, says: slices.Concat(tooOld, clashes), onLine: [][]string{{"glibc", "libstdc++", "C++ ABI", "CXX11 ABI", "AVX"}}},
	{
		cause: matrix.CausePackageConflict, says: slices.Concat(tooOld, clashes),
		onLine: [][]string{
			{"torch", "TensorFlow", "jax", "NumPy", "Keras", "protobuf", "transformers", "triton", "TensorRT"},
			{"Detected an installation of", "but you have", "but found version", "installed version", "but version", "is installed"},
		},
	},
	{
		cause: matrix.CauseGPUFault, says: []string{"uncorrectable", "double bit", "hardware error", "hardware failure"},
		onLine: [][]string{{"CUDA", "GPU", "NVIDIA", "NVRM", "NVLink"}}, unlessLine: []string{"may be", "might be", "could be"},
	},
})

func isNotONNXRequires(near string) bool { return !onnxRequires.MatchString(near) }

// toCPU are the words of a program that gives up on the GPU.
var toCPU = []string{
	"back to CPU", "back to the CPU", "fallback to CPU", "switching to CPU", "using CPU instead", "using the CPU instead", "defaulting to CPU",
	"GPU will not be used", "GPU support disabled", "disabling GPU", "GPU acceleration is disabled",
}

// onePart are the words of a program that moves only some of its work to the CPU.
var onePart = []string{"CPU implementation", "CPU kernel", "CPU for", "operator", "this op", "decod", "encod", "preprocess"}

// loosely keeps rules to lines that are part of an error, or that say why a program went on without the GPU.
func loosely(table []rule) []rule {
	var fallbacks []rule
	for i := range table {
		r := &table[i]
		// Programs that were never meant to have a GPU also say that they found none.
		if r.cause != matrix.CauseDriverBroken && r.cause != matrix.CauseOutOfMemory {
			fallback := *r
			fallback.says, fallback.onLine = toCPU, append([][]string{r.says}, r.onLine...)
			fallback.unless = slices.Concat(goesOn, onePart)
			fallback.rank, fallback.clearedBy, fallback.leavesGPU = warning, gpuWorked, true
			fallbacks = append(fallbacks, fallback)
		}
		r.rank, r.notInWarning, r.needs, r.clearedBy = loose, true, failed, gpuWorked|progressed|installed|excused
		r.with = []string{"error", "exception", "fatal", "failed", "abort", "panic"}
		r.unless = append([]string{"possible reasons", "possible causes", "this is benign", "this is not a failure"}, goesOn...)
	}
	return append(table, fallbacks...)
}
