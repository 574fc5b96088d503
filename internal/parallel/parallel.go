// Package parallel spreads independent work over the machine's processors. Unlike errgroup, it passes
// a panic on to its caller, so that a page that cannot be made does not end the server.
package parallel

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// Each calls do for each number below count, all at once, and returns their errors joined.
// A panic reaches the caller, so that it ends no more than it would have in a plain loop.
func Each(count int, do func(i int) error) error { return errors.Join(all(count, do)...) }

// Split calls do for consecutive parts of the numbers below count, one part for each processor.
// It returns the error of the first part to have one, and passes on a panic as Each does.
func Split(count int, do func(start, end int) error) error {
	parts := min(count, runtime.GOMAXPROCS(0))
	return cmp.Or(all(parts, func(part int) error { return do(count*part/parts, count*(part+1)/parts) })...)
}

func all(count int, do func(i int) error) []error {
	errs, panics := make([]error, count), make([]string, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					panics[i] = fmt.Sprintf("%v\n%s", value, debug.Stack())
				}
			}()
			errs[i] = do(i)
		})
	}
	group.Wait()
	if message := cmp.Or(panics...); message != "" {
		panic(message)
	}
	return errs
}

// Map returns what convert gives for each item, in the items' order.
func Map[T, R any](items []T, convert func(T) R) []R {
	converted := make([]R, len(items))
	_ = Split(len(items), func(start, end int) error { // It has no error to return.
		for i := start; i < end; i++ {
			converted[i] = convert(items[i])
		}
		return nil
	})
	return converted
}
