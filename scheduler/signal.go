package scheduler

import "sync"

// Signal wakes all who wait for it. Its zero value is ready.
type Signal struct {
	mu      sync.Mutex // guards waiting
	waiting chan struct{}
}

// Next is closed by the next Raise. Take it before looking at what the signal is about.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

// Raise never blocks.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}
