package worker

import (
	"context"
	"crypto/rand"
	"debug/elf"
	"os"
	"regexp"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/gpu"
	"github.com/gpumatrix/gpumatrix/worker/process"
)

// Survey finds what this machine can offer.
func Survey(ctx context.Context) bus.Machine {
	var runner process.Runner
	defer runner.Close()
	gpus, err := gpu.Find(ctx, &runner)
	machine := bus.Machine{Platform: matrix.OwnPlatform(), CPU: cpuModel(), Build: buildID(), GPUs: gpus}
	if err != nil {
		machine.GPUFault = sentence(err.Error())
	}
	return machine
}

var modelLine = regexp.MustCompile(`(?m)^(?:model name|CPU part)\s*: (.*)`)

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Without it, all processors count as one model.
	if match := modelLine.FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return ""
}

// buildID changes with the probes, and with the rules by which they are judged. A binary
// that has none gets a new one each time, and so reuses nothing.
func buildID() string {
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return rand.Text()
	}
	defer func() { _ = self.Close() }()
	if section := self.Section(".note.go.buildid"); section != nil {
		if note, err := section.Data(); err == nil {
			return matrix.Digest(note)
		}
	}
	return rand.Text()
}
