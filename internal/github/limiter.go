package github

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	writeSpacing = time.Second
	// writesAnHour is a little under GitHub's 500.
	writesAnHour = 480
	// mostGuesses is how often a call is repeated for a limit that does not say when it ends.
	mostGuesses = 4
)

// limiter keeps one account within GitHub's limits.
type limiter struct {
	// writing is held by the one write that may be on its way.
	writing *semaphore.Weighted

	mu sync.Mutex // Guards the rest.
	// metered is whether GitHub has told of a limit. An Enterprise Server has none by default, and is not paced.
	metered     bool
	pausedUntil time.Time
	// writes is when the latest writes ended, oldest first.
	writes []time.Time
}

// await returns once a request may go.
func (l *limiter) await(ctx context.Context, h *Host, write bool) error {
	for {
		wait := l.nextTurn(write).Sub(h.clock.Now())
		if wait <= 0 {
			return nil
		}
		if wait > writeSpacing {
			h.log.Info().Msgf("waiting %s for GitHub's rate limit", wait.Round(time.Second))
		}
		if err := h.clock.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func (l *limiter) nextTurn(write bool) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	turn := l.pausedUntil
	if write && l.metered && len(l.writes) > 0 {
		turn = later(turn, l.writes[len(l.writes)-1].Add(writeSpacing))
		if len(l.writes) == writesAnHour {
			turn = later(turn, l.writes[0].Add(time.Hour))
		}
	}
	return turn
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (l *limiter) wrote(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes = append(l.writes, now)
	l.writes = l.writes[max(0, len(l.writes)-writesAnHour):]
}

// heed pauses the account as an answer asks. It reports whether the answer was a refusal for a
// limit, and whether the pause is a guess, which doubles with the guesses before it.
func (l *limiter) heed(r reply, now time.Time, guesses int) (limited, guessed bool) {
	refused := r.status == http.StatusForbidden || r.status == http.StatusTooManyRequests
	retryAfter, noRetryAfter := strconv.ParseInt(r.header.Get("Retry-After"), 10, 32)
	reset, noReset := strconv.ParseInt(r.header.Get("X-RateLimit-Reset"), 10, 64)
	var pause time.Duration
	switch {
	case refused && noRetryAfter == nil:
		pause = max(time.Duration(retryAfter)*time.Second, time.Second)
	case r.header.Get("X-RateLimit-Remaining") == "0" && noReset == nil:
		// The reset is by GitHub's clock, which ours may not match.
		theirNow, err := http.ParseTime(r.header.Get("Date"))
		if err != nil {
			theirNow = now
		}
		pause = max(time.Unix(reset, 0).Sub(theirNow), 0) + time.Second
	case r.status == http.StatusTooManyRequests || refused && strings.Contains(strings.ToLower(r.message()), "rate limit"):
		pause, guessed = time.Minute<<guesses, true
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.metered = l.metered || r.header.Get("X-RateLimit-Limit") != ""
	l.pausedUntil = later(l.pausedUntil, now.Add(pause))
	return refused && pause > 0, guessed
}
