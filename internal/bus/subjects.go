// Package bus carries requests between a server, its workers and its clients. It holds
// their connections to NATS, the subjects that they use, and the embedded NATS server.
//
// NATS stores nothing here. Every request is safe to repeat, and is answered only once
// what the answer rests on is committed. The sender is taken from the subject, which
// NATS's permissions vouch for, and never from a body.
package bus

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/gpumatrix/gpumatrix/internal/lazyregexp"
)

// Role is what an identity may do.
type Role string

// The roles.
const (
	RoleWorker Role = "worker"
	RoleAdmin  Role = "admin"
)

// Owner is the identity of whoever has the state folder.
const Owner = "local"

var identitySyntax = lazyregexp.New(`^[A-Za-z0-9][\w-]{0,62}$`)

// CheckIdentity refuses a name that is not one plain token of a subject.
func CheckIdentity(name string) error {
	if !identitySyntax.MatchString(name) {
		return fmt.Errorf("%q cannot be a name; use up to 63 letters, digits, - and _, starting with a letter or digit", name)
	}
	return nil
}

// PublishSubjects is the subjects on which an identity may publish.
func PublishSubjects(role Role, identity string) string {
	return "gpumatrix." + string(role) + "." + identity + ".>"
}

// SubscribeSubjects is the subjects on which an identity gets its replies.
func SubscribeSubjects(identity string) string { return inbox(identity) + ".>" }

func inbox(identity string) string { return "gpumatrix.inbox." + identity }

// Verb is the last token of a subject.
type Verb string

// AdminSubject is the subject on which a client sends a request.
func AdminSubject(identity string, verb Verb) string {
	return "gpumatrix.admin." + identity + "." + string(verb)
}

// Subscribe calls handle on one goroutine for each message of a role, in the order of arrival.
// The sender is a WorkerID, or an admin's identity.
func (c *Conn) Subscribe(role Role, handle func(sender string, verb Verb, request *nats.Msg)) (*nats.Subscription, error) {
	prefix, wildcards := "gpumatrix."+string(role)+".", "*.*"
	if role == RoleWorker {
		wildcards = "*.*.*.*"
	}
	subscription, err := c.nats.Subscribe(prefix+wildcards, func(request *nats.Msg) {
		tokens := request.Subject[len(prefix):]
		identity, _, _ := strings.Cut(tokens, ".")
		// NATS lets anyone name any subject for the reply, which we would then publish with our own rights.
		if request.Reply != "" && !strings.HasPrefix(request.Reply, inbox(identity)+".") {
			return
		}
		last := strings.LastIndexByte(tokens, '.')
		handle(tokens[:last], Verb(tokens[last+1:]), request)
	})
	if err != nil {
		return nil, fmt.Errorf("listen on NATS: %w", err)
	}
	if err := subscription.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, maxPendingBytes); err != nil {
		return nil, fmt.Errorf("listen on NATS: %w", err)
	}
	return subscription, c.nats.Flush()
}
