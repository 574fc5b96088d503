package conda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/gpumatrix/gpumatrix/internal/filelock"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/worker/provider"
)

const (
	// repliesDir lies in an index's folder. Each reply takes some kilobytes.
	repliesDir = "replies"
	maxReplies = 4096
)

// reading is one job's use of an index as it was fetched. No refresh begins until lock is released.
type reading struct {
	*Provider
	job  provider.Job
	ix   *index
	lock *filelock.Lock
	// digest is that of the lists on disk, which another process may have fetched since this one did.
	digest string
}

// reply is micromamba's answer to a search or a solve. A failure to answer is never one.
type reply struct {
	Records solution
	// Conflict is why there is no solution.
	Conflict string
}

func (p *Provider) read(ctx context.Context, job provider.Job, ix *index) (_ *reading, err error) {
	mode := filelock.Shared
	if ix.local() {
		mode = filelock.Exclusive // Each use copies the list.
	}
	r := &reading{Provider: p, job: job, ix: ix}
	if r.lock, err = p.cache.Lock(ctx, "index-"+ix.key, mode); err != nil {
		return nil, err
	}
	if r.digest, err = ix.onDisk(); err != nil {
		r.lock.Release()
		return nil, err
	}
	return r, nil
}

// onDisk returns the digest of the lists. Another process may have been killed while it refreshed them, or have fetched less.
func (ix *index) onDisk() (string, error) {
	digest, _ := os.ReadFile(filepath.Join(ix.dir, wholeFile)) // A fault shows as none.
	if len(digest) == 0 || len(fetchTimes(ix.dir)) < ix.lists {
		ix.spoilt.Store(true)
		return "", errors.New("the cached package index is not whole")
	}
	return string(digest), nil
}

// remember asks only what has not been asked of these very lists, on such a machine, with these settings.
func (r *reading) remember(question any, ask func() (reply, error)) (reply, error) {
	if r.ix.local() {
		return ask() // Its list may have changed since the refresh.
	}
	// The shape keeps out what another version of this program wrote.
	key := []any{question, r.digest, r.ix.solver, fmt.Sprintf("%#v", reply{Records: solution{{}}})}
	for _, c := range r.ix.channels {
		key = append(key, c.name, c.private != nil)
	}
	path := filepath.Join(r.ix.dir, repliesDir, matrix.Digest(key))

	// One that is half written fails zstd's checksum.
	var got reply
	packed, _ := os.ReadFile(path)
	if data, err := zstd.DecodeTo(nil, packed); err == nil && json.Unmarshal(data, &got) == nil {
		return got, nil
	}
	got, err := ask()
	if err != nil {
		return reply{}, err
	}
	// micromamba removes a list that it could not load, and answers without it.
	if _, err := r.ix.onDisk(); err != nil {
		return reply{}, err
	}
	got.Conflict = provider.StripCredentials(got.Conflict)
	for i, record := range got.Records {
		got.Records[i].URL = provider.StripCredentials(record.URL)
	}
	data, _ := json.Marshal(got)                            // Strings and numbers always encode.
	_ = os.WriteFile(path, zstd.EncodeTo(nil, data), 0o600) // One that is not kept is asked for again.
	return got, nil
}

// dropReplies empties their folder if they are of other lists, or too many.
func dropReplies(ix *index, stale bool) error {
	dir := filepath.Join(ix.dir, repliesDir)
	if kept, err := os.ReadDir(dir); err == nil && !stale && len(kept) <= maxReplies {
		return nil
	}
	return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))
}

// search lists every build of some packages.
func (r *reading) search(ctx context.Context, names ...string) (solution, error) {
	got, err := r.remember(names, func() (reply, error) {
		a, err := r.runOn(ctx, r.job, r.ix, r.lock, nil, slices.Concat([]string{"search"}, names, r.ix.asFetched())...)
		if err != nil {
			return reply{}, err
		}
		var found struct {
			Result *struct{ Pkgs solution }
		}
		if json.Unmarshal(a.stdout, &found) != nil || found.Result == nil {
			return reply{}, fmt.Errorf("search for %s: %w", names[0], a.failure(r.job))
		}
		return reply{Records: found.Result.Pkgs}, nil
	})
	return got.Records, err
}
