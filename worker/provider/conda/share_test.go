package conda

import (
	"os"
	"testing"

	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestOnlyAPackagesOwnFilesBecomeHardLinks(t *testing.T) {
	content, outside, staging, prefix := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	testbed.Write(t, content+"/own", "")
	testbed.Write(t, outside+"/secret", "")
	links := map[string]string{
		staging + "/a":       content,
		content + "/folder":  outside,
		content + "/file":    outside + "/secret",
		prefix + "/own":      staging + "/a/own",
		prefix + "/byFolder": staging + "/a/folder/secret",
		prefix + "/byFile":   staging + "/a/file",
		prefix + "/byParent": staging + "/a/../../.." + outside + "/secret",
		prefix + "/direct":   outside + "/secret",
	}
	for path, target := range links {
		testbed.Must(t, os.Symlink(target, path))
	}
	testbed.Must(t, shareSymlinked([]string{content}, prefix))

	entries, err := os.ReadDir(prefix)
	testbed.Must(t, err)
	for _, entry := range entries {
		if entry.Type().IsRegular() != (entry.Name() == "own") {
			t.Errorf("%s is now %s", entry.Name(), entry.Type())
		}
	}
	if len(entries) != 5 {
		t.Errorf("the environment holds %v", entries)
	}
}
