package bus

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestRequestTellsErrorsToRetryFromOthers(t *testing.T) {
	server, err := StartServer(nil, zerolog.Nop())
	testbed.Must(t, err)
	defer server.Close()
	conn, err := server.Connect()
	testbed.Must(t, err)
	defer conn.Close()
	huge := strings.Repeat("x", maxPayload)
	_, err = conn.Subscribe(RoleAdmin, func(_ string, verb Verb, request *nats.Msg) {
		switch verb {
		case "bad-input":
			Reply(request, nil, fmt.Errorf("read: %w", badinput.Errorf("100%% wrong")))
		case "failure":
			Reply(request, nil, errors.New("the disk is full"))
		case "huge":
			Reply(request, huge, nil)
		case "lost":
			conn.Interrupt()
		}
	})
	testbed.Must(t, err)

	for _, want := range []struct {
		verb              Verb
		message, text     string
		badInput, noReply bool
	}{
		{verb: "bad-input", text: "read: 100% wrong", badInput: true},
		{verb: "failure", text: "the disk is full"},
		{verb: "huge", text: "max_payload"},
		{verb: "failure", message: huge, text: "max_payload", badInput: true},
		{verb: "lost", text: "does not answer", noReply: true},
	} {
		_, err := Request[string](t.Context(), conn, AdminSubject(Owner, want.verb), want.message, time.Minute)
		testbed.Contains(t, fmt.Sprint(err), want.text)
		if badinput.Is(err) != want.badInput || errors.Is(err, ErrNoReply) != want.noReply {
			t.Errorf("%s gave %v; want bad input %t and no reply %t", want.verb, err, want.badInput, want.noReply)
		}
	}
}

func TestAStalledHandlerLosesNoneOfAFleetsChunks(t *testing.T) {
	server, err := StartServer(nil, zerolog.Nop())
	testbed.Must(t, err)
	defer server.Close()
	conn, err := server.Connect()
	testbed.Must(t, err)
	defer conn.Close()
	stalled := make(chan struct{})
	defer close(stalled)
	subscription, err := conn.Subscribe(RoleAdmin, func(string, Verb, *nats.Msg) { <-stalled })
	testbed.Must(t, err)
	chunk := make([]byte, 512<<10)
	for range 200 {
		testbed.Must(t, conn.nats.Publish(AdminSubject(Owner, "chunk"), chunk))
	}
	testbed.Must(t, conn.nats.FlushTimeout(time.Minute))
	if dropped, err := subscription.Dropped(); dropped > 0 || err != nil {
		t.Errorf("%d were dropped, %v", dropped, err)
	}
}
