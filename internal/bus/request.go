package bus

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"
)

type envelope[T any] struct {
	Value T      `json:"value"`
	Error string `json:"error,omitempty"`
}

// RefusedError is an answer that repeating the request will not change.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return "the scheduler refused: " + e.Reason }

// Request sends a message and waits for its answer.
func Request[T any](ctx context.Context, conn *nats.Conn, subject string, message any) (T, error) {
	var answer envelope[T]
	data, err := json.Marshal(message)
	if err != nil {
		return answer.Value, err
	}
	reply, err := conn.RequestWithContext(ctx, subject, data)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if err != nil {
		return answer.Value, fmt.Errorf("request %s: %w", subject, err)
	}
	if answer.Error != "" {
		return answer.Value, &RefusedError{answer.Error}
	}
	return answer.Value, nil
}

// Publish sends a message that needs no answer.
func Publish(conn *nats.Conn, subject string, message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return conn.Publish(subject, data)
}

// Answer replies to a Request, with a value or with a refusal.
func Answer(request *nats.Msg, value any, refusal error) error {
	answer := envelope[any]{Value: value}
	if refusal != nil {
		answer = envelope[any]{Error: refusal.Error()}
	}
	data, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	return request.Respond(data)
}
