package github

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// ErrNotFound is what the error of a missing repository, branch, commit, file or pull request wraps.
// GitHub says the same of what the credential may not see.
var ErrNotFound = errors.New("not found")

// Permanent reports whether the same call will fail again until someone mends its cause.
// Any other fault is transient: the network, a timeout, a 5xx, or a limit that outlasted the wait.
func Permanent(err error) bool {
	var fault interface{ permanent() bool }
	return errors.As(err, &fault) && fault.permanent()
}

// Refuse makes an error that is Permanent.
func Refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }
func (refusal) permanent() bool { return true }

// statusError is an answer other than success.
type statusError struct {
	status  int
	message string
	limited bool
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the answer was %d: %s", e.status, e.message)
}

func (e *statusError) Is(target error) bool {
	return target == ErrNotFound && e.status == http.StatusNotFound
}

func (e *statusError) permanent() bool {
	return !e.limited && e.status < http.StatusInternalServerError && e.status != http.StatusRequestTimeout
}

// answer returns the status and message behind an error, or 0.
func answer(err error) (status int, message string) {
	if fault, ok := errors.AsType[*statusError](err); ok {
		return fault.status, fault.message
	}
	return 0, ""
}

func withoutURL(err error) error {
	if fault, ok := err.(*url.Error); ok { //nolint:errorlint // Only the outermost layer may go.
		return fault.Err
	}
	return err
}
