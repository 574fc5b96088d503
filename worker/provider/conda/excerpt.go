package conda

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// askExcerpt asks micromamba about the packages that choose lists, on a copy of the index that holds no others.
//
// Loading the index takes most of a solve, and a package that nothing leads to cannot change the answer. The copy
// is a cache of micromamba's, so its channels and addresses stay the same. In any doubt the whole index is asked.
func (r *indexReader) askExcerpt(choose func(*catalog) nameSet, ask func(*index) (reply, error)) (reply, error) {
	if r.ix.local() {
		return ask(r.ix) // micromamba copies a local channel's repodata on each use.
	}
	c, err := r.catalogOf(r.ix, r.digest)
	if err != nil {
		r.ix.invalid.Store(true)
		return reply{}, err
	}
	names := choose(c)
	if names == nil || slices.ContainsFunc(c.files, func(l *layout) bool { return l.unfamiliar }) {
		return ask(r.ix)
	}
	excerpt := *r.ix
	excerpt.dir, err = os.MkdirTemp(r.job.Scratch, "excerpt-")
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = os.RemoveAll(excerpt.dir) }() // What stays goes with the job's scratch.
	for _, l := range c.files {
		stem := filepath.Join(excerpt.dir, repodataDir, filepath.Base(l.stem))
		if err := l.withFile(func(content *os.File) error { return l.writeExcerpt(stem, content, names) }); err != nil {
			return reply{}, err
		}
	}
	got, err := ask(&excerpt)
	if !wasLoaded(excerpt.dir, len(c.files)) {
		return ask(r.ix)
	}
	return got, err
}

// wasLoaded is for a new cache that should have so many files of repodata. micromamba passes in
// silence over a file that it does not load, and writes a parsed copy of each that it does.
func wasLoaded(dir string, count int) bool {
	parsed, _ := fs.Glob(os.DirFS(dir), repodataDir+"/*.solv") // The pattern is valid.
	return len(parsed) == count
}

// writeExcerpt also writes the file's state, whose size and time micromamba checks.
func (l *layout) writeExcerpt(stem string, content *os.File, names nameSet) error {
	text, textErr := l.extract(content, names)
	info, infoErr := content.Stat()
	state, stateErr := readUntrustedJSON[map[string]json.RawMessage](filepath.Dir(l.stem), filepath.Base(l.stem)+".state.json")
	if err := errors.Join(textErr, infoErr, stateErr, os.MkdirAll(filepath.Dir(stem), 0o700)); err != nil {
		return err
	}
	state["size"] = json.RawMessage(strconv.Itoa(len(text)))
	data, _ := json.Marshal(state) // It has just been decoded.
	return errors.Join(
		os.WriteFile(stem+".state.json", data, 0o600), os.WriteFile(stem+".json", text, 0o600),
		os.Chtimes(stem+".json", info.ModTime(), info.ModTime()),
	)
}
