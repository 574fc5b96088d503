package matrix

import (
	"testing"

	"github.com/gpumatrix/gpumatrix/matrix/cuda"
)

func TestCompressedCodeIsAGapOnlyWhereTheGPUHasAnOlderDriver(t *testing.T) {
	archs := []string{"sm_86", "sm_87", "sm_120"}
	part := Part{Code: cuda.Code{SASS: archs, Compressed: archs}}
	for arch, want := range map[string]bool{"sm_86": true, "sm_87": true, "sm_120": false} {
		gaps := part.gaps(arch)
		if got := len(gaps) == 1 && gaps[0].Kind == GapCompressed; got != want {
			t.Errorf("%s has the gaps %v", arch, gaps)
		}
	}
}
