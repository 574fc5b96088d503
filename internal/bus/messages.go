// Package bus is what the scheduler and the workers say to each other over NATS,
// and the embedded server that carries it.
//
// NATS stores nothing here. Every request is safe to repeat, and the scheduler
// commits before it answers. A worker's name comes from the subject, never from a body.
package bus

import (
	"fmt"
	"strings"
	"time"

	"github.com/gpumatrix/gpumatrix/matrix"
)

// Verb is the last token of a worker's subject.
type Verb string

// What a worker can say.
const (
	VerbHeartbeat Verb = "heartbeat" // Heartbeat, answered by HeartbeatReply
	VerbAsk       Verb = "ask"       // Ask, answered by a Task or by null
	VerbAccept    Verb = "accept"    // Lease, not answered
	VerbSource    Verb = "source"    // SourceRequest, answered by SourceChunk
	VerbActivity  Verb = "activity"  // Activity, not answered
)

// Anyone stands for every worker, or every verb, in a subscription.
const Anyone = "*"

// WorkerSubject is where a worker speaks.
func WorkerSubject(worker string, verb Verb) string {
	return "gpumatrix.worker." + worker + "." + string(verb)
}

// Speaker takes a WorkerSubject apart.
func Speaker(subject string) (worker string, verb Verb) {
	tokens := strings.Split(subject, ".")
	return tokens[2], Verb(tokens[3])
}

// RunSubject gets an empty message after each commit that changes the run.
func RunSubject(run uint64) string { return fmt.Sprintf("gpumatrix.run.%d", run) }

// LongestWait is how long the scheduler keeps an Ask before it answers that there is no task.
const LongestWait = 5 * time.Second

// GPU is one card, or one MIG instance of it.
type GPU struct {
	UUID   string `json:"uuid"`
	Name   string `json:"name"`
	Arch   string `json:"arch"`
	Driver string `json:"driver"`
}

// Machine is what a worker can offer.
type Machine struct {
	Platform string `json:"platform"`
	// CPU is the processor's model, and Build tells one gpumatrix binary from another.
	CPU   string `json:"cpu"`
	Build string `json:"build"`
	GPUs  []GPU  `json:"gpus,omitempty"`
	// GPUFault is why GPUs that the machine seems to have cannot be used.
	GPUFault string `json:"gpu_fault,omitempty"`
}

// Lease names a worker's hold on a task. The attempt tells a stale hold from the current one.
type Lease struct {
	Task    string `json:"task"`
	Attempt int    `json:"attempt"`
}

// Heartbeat keeps a worker and its leases alive.
type Heartbeat struct {
	Machine Machine `json:"machine"`
	Leases  []Lease `json:"leases,omitempty"`
}

// HeartbeatReply lists the leases that the worker no longer has.
type HeartbeatReply struct {
	Drop []Lease `json:"drop,omitempty"`
}

// Ask requests a task for an idle slot. Repeated with the same nonce, it gets the same lease.
type Ask struct {
	Slot  string `json:"slot"`
	Nonce string `json:"nonce"`
	// GPU is the UUID of the slot's GPU, and empty for a CPU slot.
	GPU string `json:"gpu,omitempty"`
	// Done is the report on the slot's last task. Sent with the ask, it shares a commit with the next lease.
	Done *Report `json:"done,omitempty"`
}

// Kind is what a task does.
type Kind string

// The kinds of task.
const (
	KindLatest  Kind = "latest"
	KindResolve Kind = "resolve"
	KindPrepare Kind = "prepare"
	KindTest    Kind = "test"
)

// Task is a unit of work, with all that a worker needs for it.
type Task struct {
	Lease       Lease              `json:"lease"`
	Kind        Kind               `json:"kind"`
	Run         uint64             `json:"run"`
	Environment matrix.Environment `json:"environment"`

	// NewestCUDA, for a resolve with CUDA not pinned, is the newest that the workers' drivers start.
	NewestCUDA string `json:"newest_cuda,omitempty"`
	// Lock is set for a prepare and a test.
	Lock matrix.Lock `json:"lock,omitzero"`
	// InstallOnly is for a prepare whose findings are known.
	InstallOnly bool `json:"install_only,omitempty"`

	Cell matrix.Cell `json:"cell,omitzero"`
	Test matrix.Test `json:"test,omitzero"`
	// Source names the archive of the user's folder.
	Source string `json:"source,omitempty"`
	// ProbePassed and CommandPassed are parts of a test that need not run again.
	ProbePassed   matrix.Outcome `json:"probe_passed,omitzero"`
	CommandPassed bool           `json:"command_passed,omitempty"`
}

// Finding is what a task found.
type Finding struct {
	// Outcome is empty where a task other than a test went well.
	Outcome  matrix.Outcome  `json:"outcome,omitzero"`
	Latest   string          `json:"latest,omitempty"`
	Lock     matrix.Lock     `json:"lock,omitzero"`
	Findings matrix.Findings `json:"findings,omitzero"`
	// Probe is the probe's own outcome, if a test ran it.
	Probe      matrix.Outcome `json:"probe,omitzero"`
	RanCommand bool           `json:"ran_command,omitempty"`
}

// Report ends a lease.
type Report struct {
	Lease   Lease   `json:"lease"`
	Finding Finding `json:"finding"`
	Log     []byte  `json:"log,omitempty"`
}

// SourceRequest asks for a part of a source archive.
type SourceRequest struct {
	Name   string `json:"name"`
	Offset int64  `json:"offset"`
}

// SourceChunk is a part of a source archive. It is empty at the end.
type SourceChunk struct {
	Data []byte `json:"data"`
}

// Activity tells whoever watches what a task is doing. Losing one does no harm.
type Activity struct {
	Task string `json:"task"`
	// Doing is empty once the task has ended.
	Doing string `json:"doing,omitempty"`
	Bytes int64  `json:"bytes,omitempty"`
	Total int64  `json:"total,omitempty"`
}
