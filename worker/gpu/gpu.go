// Package gpu finds a machine's GPUs through nvidia-smi, and sees that each runs one
// test at a time. It takes nvidia-smi at its word; the probes then ask the driver.
package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/matrix/cuda"
	"github.com/gpumatrix/gpumatrix/matrix/version"
	"github.com/gpumatrix/gpumatrix/worker/process"
)

const (
	allFields = "index,uuid,name,compute_cap,driver_version,memory.total,mig.mode.current"
	// One unknown field fails the whole query, and drivers before about 510 lack compute_cap.
	oldFields = "index,uuid,name,driver_version"

	exitBadField, exitNoDevice, exitNoDriver = 2, 6, 9
)

// card is a line of nvidia-smi's list.
type card struct {
	bus.GPU
	index string
	split bool
	// instances holds the UUIDs of a split card's MIG instances.
	instances []string
}

// Find returns the GPUs that this process may use: those within CUDA_VISIBLE_DEVICES,
// if it is set. A machine with no driver has none. An error means a sick driver or
// card, and comes with the cards that are well. On a sick one nvidia-smi may hang until ctx ends.
func Find(ctx context.Context, runner *process.Runner) ([]bus.GPU, error) {
	visible, limited := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if limited && (visible == "" || visible == "-1") {
		return nil, nil
	}
	cards, err := list(ctx, runner)
	if limited {
		cards = within(cards, visible)
	}
	var gpus []bus.GPU
	for _, c := range cards {
		switch {
		case c.Arch == "":
			err = errors.Join(err, fmt.Errorf("nvidia-smi does not tell the architecture and driver of GPU %s (%s)", c.index, c.Name))
		case !c.split:
			c.instances = []string{c.UUID}
		}
		for _, c.UUID = range c.instances {
			if !slices.Contains(gpus, c.GPU) {
				gpus = append(gpus, c.GPU)
			}
		}
	}
	return gpus, err
}

// Hold waits until no gpumatrix on this machine is testing on the GPU, and keeps it so.
func Hold(ctx context.Context, gpu bus.GPU) (*filelock.Lock, error) {
	return filelock.Wait(ctx, lockPath(gpu), filelock.Exclusive)
}

// TryHold is Hold that returns filelock.ErrBusy in place of waiting.
func TryHold(gpu bus.GPU) (*filelock.Lock, error) {
	return filelock.Try(lockPath(gpu), filelock.Exclusive)
}

// lockPath is not under TMPDIR or the cache: every user and setting must meet at one path.
func lockPath(gpu bus.GPU) string {
	return "/tmp/gpumatrix-" + strings.ReplaceAll(gpu.UUID, "/", "-") + ".lock"
}

func list(ctx context.Context, runner *process.Runner) ([]card, error) {
	path, _ := exec.LookPath("nvidia-smi")
	if !filepath.IsAbs(path) {
		return nil, nil // A machine without it has no GPU.
	}
	var exit process.Exit
	smi := func(args ...string) (text string, err error) {
		var output process.Output
		exit, err = runner.Run(ctx, process.Command{Args: append([]string{path}, args...), Env: os.Environ(), Stdout: &output})
		if text = string(output.Bytes()); err != nil {
			return text, fmt.Errorf("nvidia-smi did not answer: %w", err)
		}
		if !exit.OK() {
			return text, fmt.Errorf("nvidia-smi %s: %s", exit, strings.Join(strings.Fields(text), " "))
		}
		return text, nil
	}

	const format = "--format=csv,noheader,nounits"
	fields := allFields
	text, err := smi("--query-gpu="+fields, format)
	if exit.Code == exitBadField {
		fields = oldFields
		text, err = smi("--query-gpu="+fields, format)
	}
	if exit.Code == exitNoDevice || exit.Code == exitNoDriver {
		return nil, nil
	}
	cards := parseCards(text, strings.Split(fields, ","))
	if err == nil && len(cards) == 0 && strings.TrimSpace(text) != "" && !strings.Contains(text, "No devices") {
		err = fmt.Errorf("nvidia-smi lists no GPU, and says: %s", strings.Join(strings.Fields(text), " "))
	}
	if err == nil && slices.ContainsFunc(cards, func(c card) bool { return c.split }) {
		text, err = smi("-L")
		addInstances(cards, text)
	}
	return cards, err
}

// parseCards passes over the warnings that nvidia-smi prints among its rows.
func parseCards(text string, fields []string) (cards []card) {
	for line := range strings.Lines(text) {
		row := map[string]string{}
		for i, value := range strings.SplitN(line, ",", len(fields)) {
			row[fields[i]] = strings.TrimSpace(value)
		}
		if !strings.HasPrefix(row["uuid"], "GPU-") {
			continue
		}
		c := card{index: row["index"], split: row["mig.mode.current"] == "Enabled"}
		c.GPU = bus.GPU{UUID: row["uuid"], Name: row["name"], Driver: row["driver_version"]}
		if version.Valid(c.Driver) {
			var err error
			if c.Arch, err = cuda.ParseArch(row["compute_cap"]); err != nil && !slices.Contains(fields, "compute_cap") {
				c.Arch, _ = cuda.ParseArch(c.Name) // An unknown name leaves it empty, which Find reports.
			}
		}
		cards = append(cards, c)
	}
	return cards
}

var listedUUID = regexp.MustCompile(`\(UUID: ((GPU|MIG)-[^)]+)\)`)

// addInstances reads nvidia-smi -L, in which each card is followed by its instances.
func addInstances(cards []card, text string) {
	parent := -1
	for _, match := range listedUUID.FindAllStringSubmatch(text, -1) {
		if match[2] == "GPU" {
			parent = slices.IndexFunc(cards, func(c card) bool { return c.UUID == match[1] })
		} else if parent >= 0 && cards[parent].split && cards[parent].Arch != "" {
			cards[parent].instances = append(cards[parent].instances, match[1])
		}
	}
}

// within follows CUDA's rules: an entry is an index or a unique start of a UUID, and
// one that is neither hides itself and all that follow.
func within(cards []card, visible string) (kept []card) {
	seen := map[string]bool{}
	for entry := range strings.SplitSeq(visible, ",") {
		entry = strings.TrimSpace(entry)
		names := func(uuid string) bool { return len(entry) > len("GPU-") && strings.HasPrefix(uuid, entry) }
		var found []card
		for _, c := range cards {
			if c.index == entry || names(c.UUID) {
				found = append(found, c)
			}
			for _, instance := range c.instances {
				if names(instance) {
					one := card{GPU: c.GPU}
					one.UUID = instance
					found = append(found, one)
				}
			}
		}
		if len(found) != 1 || seen[found[0].UUID] {
			break
		}
		seen[found[0].UUID] = true
		kept = append(kept, found[0])
	}
	return kept
}
