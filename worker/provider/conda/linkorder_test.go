package conda

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestSortingAPackagesListLosesNothing(t *testing.T) {
	content := t.TempDir()
	entries := []string{`{"_path":"d/plain","no_link":true}`, `{"_path":"d/target","sha256":"00"}`}
	testbed.Write(t, content+"/d/target", "")
	for i := range manyLinks {
		testbed.Must(t, os.Symlink("target", fmt.Sprint(content, "/d/", i)))
		entries = append(entries, fmt.Sprintf(`{"_path":"d/%d","path_type":"softlink"}`, i))
	}
	list := func() string { return `{"paths":[` + strings.Join(entries, ",") + `],"paths_version":1}` }
	testbed.Write(t, content+"/"+pathsFile, list())
	testbed.Must(t, listLinkTargetsFirst(content))
	entries[0], entries[1] = entries[1], entries[0]
	if got := testbed.Read(t, content+"/"+pathsFile); got != list() {
		t.Error(got)
	}
}
