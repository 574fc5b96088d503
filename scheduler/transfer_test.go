package scheduler

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/internal/blob"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/protocol"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

// leaseTest starts a run of one cell, and returns the lease that worker "w" holds on its test.
func leaseTest(t *testing.T) (service, protocol.Lease) {
	s := startService(t, Config{})
	_, err := s.Submit(planOf(t, "arch: cpu\ntest: {run: x}"))
	testbed.Must(t, err)
	request[protocol.HeartbeatReply](s, "w", protocol.VerbHeartbeat, newHeartbeat())
	resolve := request[*protocol.Task](s, "w", protocol.VerbRequestLease, protocol.LeaseRequest{Slot: "cpu", Seq: 1})
	done := &protocol.Report{Lease: resolve.Lease, Result: successOf(resolve)}
	test := request[*protocol.Task](s, "w", protocol.VerbRequestLease, protocol.LeaseRequest{Slot: "cpu", Seq: 2, Done: done})
	return s, test.Lease
}

func (s service) reportPass(worker string, report protocol.Report) {
	report.Result.Outcome.Verdict = matrix.Pass
	request[*protocol.Task](s, worker, protocol.VerbRequestLease, protocol.LeaseRequest{Slot: "cpu", Seq: 3, Done: &report, Last: true})
}

// storedLog returns what `logs` would print for the run's one cell.
func (s service) storedLog() string {
	entry, err := s.store.FindInRun("cpu", 1)
	testbed.Must(s.t, err)
	var log strings.Builder
	testbed.Must(s.t, s.store.CopyLogs(&log, entry))
	return log.String()
}

func TestUploadedLogComesFromTheAssigneeAlone(t *testing.T) {
	s, lease := leaseTest(t)
	request[blob.Reply](s, "w", protocol.VerbLog, protocol.Chunk{Key: lease, Data: []byte("first, ")})
	s.assertRefused("other", protocol.VerbLog, protocol.Chunk{Key: lease, Data: []byte("forged")})
	stale := lease
	stale.Attempt--
	s.assertRefused("w", protocol.VerbLog, protocol.Chunk{Key: stale, Data: []byte("stale")})
	s.assertRefused("w", protocol.VerbLog, protocol.Chunk{Key: lease, Offset: -1, Data: []byte("nowhere")})
	request[blob.Reply](s, "w", protocol.VerbLog, protocol.Chunk{Key: lease, Offset: 7, Data: []byte("second")})
	s.reportPass("w", protocol.Report{Lease: lease, LogUploaded: true})
	s.assertRefused("w", protocol.VerbLog, protocol.Chunk{Key: lease, Data: []byte("late")})
	testbed.Contains(t, s.storedLog(), "pass\nfirst, second")
}

func TestAReportCompletesALiveLog(t *testing.T) {
	s, lease := leaseTest(t)
	request[blob.Reply](s, "w", protocol.VerbLog, protocol.Chunk{Key: lease, Data: []byte("first, ")})
	s.reportPass("w", protocol.Report{Lease: lease, Log: []byte("first, second"), LogUploaded: true})
	testbed.Contains(t, s.storedLog(), "pass\nfirst, second")
}

func TestAShortLiveLogNeedsNoFileOfItsOwn(t *testing.T) {
	for _, repeated := range []string{"", "first, second"} {
		s, lease := leaseTest(t)
		request[blob.Reply](s, "w", protocol.VerbLog, protocol.Chunk{Key: lease, Data: []byte("first, ")})
		s.reportPass("w", protocol.Report{Lease: lease, Log: []byte(repeated), LogUploaded: true})
		testbed.Contains(t, s.storedLog(), "pass\nfirst, ")
		if files, _ := filepath.Glob(s.store.Dir() + "/logs/1/*.live.log"); len(files) > 0 {
			t.Errorf("got the files %q", files)
		}
	}
}

func TestARequestAheadIsAnsweredOnlyOnceItsReportIsStored(t *testing.T) {
	s, lease := leaseTest(t)
	done := &protocol.Report{Lease: lease, Result: protocol.TaskResult{Outcome: matrix.Outcome{Verdict: matrix.Pass}}}
	request[*protocol.Task](s, "w", protocol.VerbRequestLease, protocol.LeaseRequest{Slot: "cpu", Seq: 3, Done: done, Ahead: true, Last: true})
	testbed.Contains(t, s.storedLog(), "pass")
}

func TestPackagesTravelOnlyToASlotThatLacksThem(t *testing.T) {
	s := startService(t, Config{})
	_, err := s.Submit(planOf(t, "frameworks: {jax: 1}\narch: cpu\naxes: {n: [1, 2]}"))
	testbed.Must(t, err)
	request[protocol.HeartbeatReply](s, "w", protocol.VerbHeartbeat, newHeartbeat())
	ask := protocol.LeaseRequest{Slot: "cpu"}
	next := func(held string) *protocol.Task {
		ask.Seq, ask.HeldLock = ask.Seq+1, held
		task := request[*protocol.Task](s, "w", protocol.VerbRequestLease, ask)
		ask.Done = &protocol.Report{Lease: task.Lease, Result: successOf(task)}
		return task
	}
	next("")
	prepare := next("")
	same, other := next(prepare.Lock.ID), next("another")
	if len(prepare.Lock.Packages) != 1 || len(same.Lock.Packages) != 0 || len(other.Lock.Packages) != 1 {
		t.Errorf("got the locks %+v, %+v and %+v", prepare.Lock, same.Lock, other.Lock)
	}
	same.RestorePackages(prepare.Lock)
	if !reflect.DeepEqual(same.Lock, prepare.Lock) {
		t.Errorf("got %+v, want %+v", same.Lock, prepare.Lock)
	}
}

func TestInlineLogIsStoredOnceAndBounded(t *testing.T) {
	s, lease := leaseTest(t)
	s.reportPass("other", protocol.Report{Lease: lease, Log: []byte("forged")})
	log := append(bytes.Repeat([]byte("x"), 2*protocol.MaxInlineLog), "the end"...)
	s.reportPass("w", protocol.Report{Lease: lease, Log: log})
	s.reportPass("w", protocol.Report{Lease: lease, Log: log})
	testbed.Contains(t, s.storedLog(), "the start of this log could not be stored", "the end")

	files, err := filepath.Glob(filepath.Join(s.store.Dir(), "logs/1/*"))
	if err != nil || len(files) != 1 {
		t.Fatalf("got log files %v, %v; want one", files, err)
	}
	info, err := os.Stat(files[0])
	testbed.Must(t, err)
	if info.Size() != protocol.MaxInlineLog {
		t.Errorf("got %d stored bytes, want %d", info.Size(), protocol.MaxInlineLog)
	}
}

func TestLogThatCannotBeWrittenLeavesTheResult(t *testing.T) {
	s, lease := leaseTest(t)
	// A file takes the place of the run's directory of logs.
	testbed.Must(t, os.WriteFile(filepath.Join(s.store.Dir(), "logs/1"), nil, 0o600))
	s.assertRefused("w", protocol.VerbLog, protocol.Chunk{Key: lease, Data: []byte("log")})
	s.reportPass("w", protocol.Report{Lease: lease, Log: []byte("log")})
	testbed.Contains(t, s.storedLog(), "pass\n==> a part of the log could not be stored")
	_, err := s.Status()
	testbed.Must(t, err)
}
