package conda

import (
	"cmp"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// manyLinks is the number of symbolic links from which a package's list is worth sorting.
const manyLinks = 100

// listLinkTargetsFirst sorts a package's list of files by how many symbolic links lead to each. For every link, micromamba
// searches that list from its start. For ncurses, which each Python needs, that took longer than linking all of CUDA.
func listLinkTargetsFirst(content string) error {
	files, _ := listFiles(content) // Very old packages have no list.
	links, count := map[string]int{}, 0
	for _, file := range files {
		if file.Type != "softlink" {
			continue
		}
		if target, err := os.Readlink(filepath.Join(content, file.Path)); err == nil {
			links[path.Join(path.Dir(file.Path), target)]++
			count++
		}
	}
	if count < manyLinks {
		return nil
	}
	list, err := readUntrustedJSON[map[string]json.RawMessage](content, pathsFile)
	var entries []json.RawMessage
	if err != nil || json.Unmarshal(list["paths"], &entries) != nil || len(entries) != len(files) {
		return err
	}
	order := make([]int, len(files))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(links[files[b].Path], links[files[a].Path]) })
	sorted := make([]json.RawMessage, len(order))
	for place, i := range order {
		sorted[place] = entries[i]
	}
	list["paths"], _ = json.Marshal(sorted) // They have just been decoded.
	return writeUntrustedJSON(content, pathsFile, list)
}
