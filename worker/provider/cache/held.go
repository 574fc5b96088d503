package cache

import (
	"io/fs"
	"os"
	"slices"
	"strings"
)

// glance is what Held has read of a manifest, while its file was as in info.
type glance struct {
	info  fs.FileInfo
	ready bool
}

// Held lists the IDs of at most limit environments that are ready, most recently used
// first. It reads only the manifests that have changed since the last call.
func (c *Cache) Held(limit int) (ids []string) {
	c.heldMu.Lock()
	defer c.heldMu.Unlock()
	entries, _ := os.ReadDir(c.Path(envsDir)) // A cache that is not there holds nothing.
	before := c.glances
	c.glances = make(map[string]glance, len(before))
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), ".json")
		if !ok {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			continue
		}
		g := before[id]
		if g.info == nil || g.info.Size() != info.Size() || !g.info.ModTime().Equal(info.ModTime()) {
			m, _ := readJSON[manifest](c.manifestPath(id)) // One that is half written is not ready.
			g = glance{info, m.Ready}
		}
		if c.glances[id] = g; g.ready {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return c.glances[b].info.ModTime().Compare(c.glances[a].info.ModTime()) })
	return ids[:min(len(ids), limit)]
}
