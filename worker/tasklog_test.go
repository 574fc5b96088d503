package worker

import (
	"strings"
	"testing"
)

func TestOutputWithNoLastLineBreakJoinsNoOtherLine(t *testing.T) {
	r := newExecutorFixture(t)
	task := running(r.start().onHost(""), "printf second")
	task.Test.Setup = "printf first"
	if log := string(r.assertOutcome(task, "pass").Log); !strings.HasSuffix(log, "\nfirst\n==> test.run\nsecond\n") {
		t.Errorf("the log is %q", log)
	}
}
