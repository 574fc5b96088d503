package protocol

import (
	"strings"

	"github.com/gpumatrix/gpumatrix/internal/bus"
	"github.com/gpumatrix/gpumatrix/internal/lazyregexp"
)

// Version changes whenever one side would misread the other's messages.
const Version = 7

// TasksPerGPU is how many slots a GPU has, and how many leased tasks it may be a part of. One is set up while another runs.
const TasksPerGPU = 2

// StartIDVariable is the environment variable in which a pool's commands are given Heartbeat.StartID.
const StartIDVariable = "GPUMATRIX_START_ID"

// WorkerID is IDENTITY.HOST.INSTANCE. Workers that share credentials differ in the last two.
type WorkerID string

var notInToken = lazyregexp.New(`[^\w-]`)

// NewWorkerID keeps of a host's name what a subject can hold.
func NewWorkerID(identity, host, instance string) WorkerID {
	host, _, _ = strings.Cut(host, ".")
	host = notInToken.ReplaceAllString(host, "-")
	if host == "" {
		host = "-"
	}
	return WorkerID(identity + "." + host + "." + instance)
}

// Identity names the worker's credentials.
func (id WorkerID) Identity() string {
	identity, _, _ := strings.Cut(string(id), ".")
	return identity
}

// Host is the worker's host name, less its domain.
func (id WorkerID) Host() string {
	_, rest, _ := strings.Cut(string(id), ".")
	host, _, _ := strings.Cut(rest, ".")
	return host
}

// Site is IDENTITY.HOST, which a worker keeps when it is started again.
func (id WorkerID) Site() string { return string(id[:max(0, strings.LastIndexByte(string(id), '.'))]) }

// Subject is the NATS subject on which the worker sends one kind of message.
func (id WorkerID) Subject(verb bus.Verb) string {
	return "gpumatrix.worker." + string(id) + "." + string(verb)
}
