package e2e

import (
	"os"
	"testing"

	"github.com/gpumatrix/gpumatrix/cmd/cli"
	"github.com/gpumatrix/gpumatrix/results/report/outdir"
	"github.com/gpumatrix/gpumatrix/test/testbed"
)

func TestOutRefusesToReplaceTheUsersOwnFileBeforeTheRunStarts(t *testing.T) {
	t.Parallel()
	u := newUser(t).writeMatrix(hostOnCPU + "test: {run: 'echo >> $OUTSIDE/ran'}")
	for name, content := range map[string]string{
		"summary.md":                "## Results\n\n**All good.**\n",
		"junit.xml":                 `<?xml version="1.0"?><testsuites><testsuite name="pytest"><testcase classname="a" name="gate"/></testsuite></testsuites>`,
		"COMPATIBILITY.md":          "# Compatibility of mine\n",
		"compatibility.json":        "{}",
		"badges/gpumatrix-jax.json": "{}",
	} {
		dir := t.TempDir()
		testbed.Write(t, dir+"/"+name, content)
		u.start("run", "--out", dir).assertExit(cli.ExitBadInput).waitForStderr(name + ", which gpumatrix did not write")
		if testbed.Read(t, dir+"/"+name) != content {
			t.Errorf("%s was replaced", name)
		}
	}
	testbed.Must(t, os.Symlink("README.md", u.dir+"/summary.md"))
	u.start("run", "--out", ".").assertExit(cli.ExitBadInput).waitForStderr("summary.md")
	if len(testbed.Lines(u.outside+"/ran")) > 0 {
		t.Error("a cell ran")
	}
}

func TestAPublicTableLeavesNoLogInItsFolderAndKeepsTheUsersFiles(t *testing.T) {
	t.Parallel()
	u := newUser(t).writeMatrix(hostOnCPU + "test: {run: 'cat site/gpumatrix.html; false'}")
	testbed.Write(t, u.dir+"/site/gpumatrix.html", "xyzzy")
	for _, name := range []string{outdir.SummaryFile, outdir.JUnitFile} {
		testbed.Write(t, u.dir+"/site/"+name, testbed.Read(t, "testdata/out-1/"+name))
	}
	u.run(cli.ExitGateFailed, "--out", "site")
	testbed.Contains(t, testbed.Read(t, u.dir+"/site/summary.md"), "xyzzy")
	testbed.Write(t, u.dir+"/site/.index.html-123456", "xyzzy")

	u.output("table", "--public", "--out", "site")
	if found := filesWith(t, u.dir+"/site", "xyzzy"); len(found) != 1 || found[0] != u.dir+"/site/gpumatrix.html" {
		t.Errorf("the text is in %s", found)
	}

	testbed.Write(t, u.dir+"/site/summary.md", "mine")
	u.output("table", "--public", "--out", "site")
	testbed.Contains(t, testbed.Read(t, u.dir+"/site/summary.md"), "mine")
}

func TestATableThatIsNotThereLeavesNoFolder(t *testing.T) {
	t.Parallel()
	u := newUser(t).writeMatrix(hostOnCPU + "test: {run: 'true'}")
	u.start("table", "--out", "site").assertExit(cli.ExitBadInput)
	if _, err := os.Stat(u.dir + "/site"); err == nil {
		t.Error("the folder was made")
	}
}
