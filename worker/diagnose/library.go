package diagnose

import (
	"fmt"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
)

// MissingLibrary gives the cause, facts and advice of a log that fails for want of this file.
// The cause is unknown if it is no CUDA, cuDNN or driver library.
func MissingLibrary(fileName string) Diagnosis {
	fileName = baseName(fileName)
	library, _ := cuda.ParseLibrary(fileName)
	d := Diagnosis{Facts: Facts{Library: fileName, NeedsCUDA: library.Toolkits.Common(), NeedsCuDNN: library.CuDNNMajor}}
	where := "and put its library folder on " + searchPath(fileName)
	switch library.Kind {
	case cuda.Driver:
		d.Cause = matrix.CauseDriverBroken
		d.Advice = fileName + " comes with the NVIDIA driver, never with a toolkit or a Python package. " +
			"Install the driver, or start the container with its GPUs (docker run --gpus all)."
	case cuda.CuDNN:
		d.Cause = matrix.CauseCuDNNMissing
		name := "cuDNN"
		if library.CuDNNMajor != "" {
			name += " " + library.CuDNNMajor
		}
		d.Advice = fmt.Sprintf("This build needs %s, and %s was not found. Install %[1]s for the build's CUDA, %[3]s. "+
			"Another major version will not do.", name, fileName, where)
	case cuda.Toolkit:
		d.Cause = matrix.CauseCUDALibraryMissing
		switch toolkits := library.Toolkits.String(); {
		case library.Product != "":
			d.Advice = fmt.Sprintf("%s is part of %s, which is installed apart from the toolkit. Install it for the build's CUDA, %s.", fileName, library.Product, where)
		case toolkits == "":
			d.Advice = fmt.Sprintf("%s is part of the CUDA toolkit. Install the toolkit that this build was made for, %s.", fileName, where)
		default:
			d.Advice = fmt.Sprintf("This build needs CUDA %s, which %s comes with. Install that toolkit %s, "+
				"or install a build for the CUDA that you have.", toolkits, fileName, where)
		}
	default:
		d.Cause = matrix.CauseUnknown
		d.Advice = fmt.Sprintf("%s was not found, but it is no part of CUDA, cuDNN or the driver. Install the package that holds it, %s.", fileName, where)
	}
	return d
}
