package publish

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumatrix/gpumatrix/internal/github"
	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/report"
	"github.com/gpumatrix/gpumatrix/results/table"
	"github.com/gpumatrix/gpumatrix/test/testbed"
	"github.com/gpumatrix/gpumatrix/test/testbed/fakehub"
)

var (
	// checkedAt is recent, since Publish goes by the real clock.
	checkedAt = time.Now().UTC().AddDate(0, 0, -5).Truncate(time.Second)
	toMain    = Target{Publish: matrix.Publish{Branch: "main"}}
	passed    = matrix.Outcome{Verdict: matrix.Pass, Ran: true, Proof: matrix.ProofProbe, GPU: "NVIDIA H100 80GB HBM3", Driver: "580.65.06"}
)

func cell(framework string, outcome matrix.Outcome) matrix.Result {
	axes := matrix.Axes{"framework": framework, "version": "2.5", "arch": "sm_90"}
	return matrix.Result{Cell: matrix.Cell{ID: axes.ID(), Axes: axes}, Outcome: outcome, CheckedAt: checkedAt, Run: 1}
}

func tableOf(cells ...matrix.Result) table.Table {
	return table.New("kernels", cells, matrix.Strict.Decide(matrix.ScoreOf(cells), false))
}

func sample() table.Table {
	return tableOf(cell("pytorch", passed), cell("jax", matrix.StageImport.Failed(matrix.CauseUnknown, "no /home/ann/x")))
}

type fixture struct {
	*testing.T
	hub    *fakehub.Hub
	repo   *fakehub.Repo
	client *github.Client
	to     Target
}

// setup leaves the repository empty for no files.
func setup(t *testing.T, files fakehub.Files, to Target) fixture {
	hub := fakehub.New(t)
	repo := hub.NewRepo("lab/kernels")
	if files != nil {
		repo.Commit("main", "Start", files)
	}
	host, err := github.NewHost(github.Config{APIURL: hub.URL, AppID: fakehub.AppID, PrivateKey: fakehub.PrivateKey(), Clock: hub.Clock})
	testbed.Must(t, err)
	client, err := host.Client(repo.Name())
	testbed.Must(t, err)
	return fixture{t, hub, repo, client, to}
}

func (w fixture) publish(t table.Table) string {
	w.Helper()
	sha, err := Publish(w.Context(), w.client, w.to, t)
	testbed.Must(w, err)
	return sha
}

func (w fixture) assertRefused(t table.Table, parts ...string) {
	w.Helper()
	head := w.repo.Head(w.to.Branch)
	if _, err := Publish(w.Context(), w.client, w.to, t); !github.Permanent(err) && !github.Denied(err) || w.repo.Head(w.to.Branch) != head {
		w.Errorf("want a permanent error and no commit, got %v", err)
	} else {
		testbed.Contains(w, err.Error(), parts...)
	}
}

// assertFiles checks that the branch has the table's files, these others, and no more.
func (w fixture) assertFiles(t table.Table, commits int, others fakehub.Files) {
	w.Helper()
	want := fakehub.Files{}
	for name, content := range report.Files(report.Public(t), nil) {
		if content != nil {
			want[w.to.path(name)] = string(content)
		}
	}
	maps.Copy(want, others)
	if got, log := w.repo.Files(w.to.Branch), w.repo.Commits(w.to.Branch); !maps.Equal(got, want) || len(log) != commits {
		w.Errorf("the branch has %q, want %q\nin the commits %q, want %d", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)), log, commits)
	}
}

func (w fixture) isPublishCommit(sha string) bool {
	commit, err := w.client.Commit(w.Context(), sha)
	testbed.Must(w, err)
	return w.to.IsPublishCommit(commit)
}

func TestOneCommitLeavesOtherFilesAloneAndStartsNoRun(t *testing.T) {
	others := fakehub.Files{"main.cu": "code", "docs/index.md": "docs", "docs/badges/pytorch.json": "theirs"}
	w := setup(t, others, Target{Publish: matrix.Publish{Branch: "main", Path: "./docs/"}})
	start, first := w.repo.Head("main"), w.publish(sample())
	w.assertFiles(sample(), 2, others)
	message := w.repo.Commits("main")[0].Message
	testbed.Contains(t, message, "[skip ci]")

	smaller := tableOf(cell("pytorch", passed))
	smaller.WholeRunAt = checkedAt.Add(time.Hour)
	second := w.publish(smaller)
	w.assertFiles(smaller, 3, others)

	forged := w.repo.Commit("main", message, fakehub.Files{"docs/COMPATIBILITY.md": "x", "main.cu": "new"})
	byHand := w.repo.Commit("main", "Edit", fakehub.Files{"docs/COMPATIBILITY.md": "y"})
	if got := fmt.Sprint(w.isPublishCommit(first), w.isPublishCommit(second), w.isPublishCommit(start), w.isPublishCommit(forged), w.isPublishCommit(byHand)); got != "true true false false false" {
		t.Errorf("ours: %s", got)
	}
}

func TestOnlyAChangedTableIsCommitted(t *testing.T) {
	w := setup(t, fakehub.Files{"a": "1"}, Target{Publish: matrix.Publish{Branch: "gh-pages"}})
	w.publish(sample())
	later := func(days int) table.Table {
		next := sample()
		for i := range next.Cells {
			c := &next.Cells[i]
			c.CheckedAt, c.Run, c.Attempts, c.Reused, c.Baseline, c.Detail = checkedAt.AddDate(0, 0, days), 9, 2, true, c.Verdict, "other words"
			c.Commit, c.Change = strings.Repeat(fmt.Sprint(days), 40), &matrix.Change{Kind: matrix.Broke, Since: checkedAt}
		}
		return next
	}
	writes := len(w.hub.Writes())
	if w.publish(sample())+w.publish(later(1))+w.publish(later(3)) != "" || len(w.hub.Writes()) != writes {
		t.Error("it wrote with nothing new")
	}
	w.assertFiles(sample(), 1, nil)

	w.repo.Commit("gh-pages", "Damage", fakehub.Files{report.MarkdownFile: fakehub.Removed})
	w.publish(later(3))
	w.assertFiles(sample(), 3, nil)
	w.publish(later(4))
	w.assertFiles(later(4), 4, nil)
	stale := later(4)
	stale.Cells[1].Stale = true
	w.publish(stale)
	w.assertFiles(stale, 5, nil)
}

func TestAnEmptyRepositoryAndAnEmptyBranchAreStarted(t *testing.T) {
	w := setup(t, nil, Target{Publish: matrix.Publish{Branch: "$(x)|<b>@name#%", Path: "a b/$(x)#?%"}})
	if sha := w.publish(sample()); sha != w.repo.Head(w.to.Branch) || !w.isPublishCommit(sha) {
		t.Errorf("it made %q", sha)
	}
	w.assertFiles(sample(), 2, nil)

	w = setup(t, fakehub.Files{}, toMain)
	w.publish(sample())
	w.assertFiles(sample(), 2, nil)
}

func TestARaceLosesNothing(t *testing.T) {
	for step, files := range map[string]fakehub.Files{"PATCH": {}, "POST /repos/lab/kernels/git/refs": {}, "PUT": nil} {
		w := setup(t, files, Target{Publish: matrix.Publish{Branch: "gh-pages"}})
		if step == "PATCH" {
			w.repo.SetBranch("gh-pages", w.repo.Head("main"))
		}
		w.hub.Inject(fakehub.Fault{Match: step, Before: func() {
			w.repo.Commit("gh-pages", "Race", fakehub.Files{"raced": "1", report.MarkdownFile: string(report.Files(tableOf(), nil)[report.MarkdownFile])})
		}})
		w.publish(sample())
		w.assertFiles(sample(), 2+len(w.repo.Commits("main")), fakehub.Files{"raced": "1"})
	}

	w := setup(t, fakehub.Files{}, toMain)
	w.hub.Inject(fakehub.Fault{Match: "PATCH", Times: fakehub.Always, Before: func() { w.repo.Commit("main", "Race", nil) }})
	if _, err := Publish(t.Context(), w.client, w.to, sample()); github.Permanent(err) || !strings.Contains(fmt.Sprint(err), "keeps moving") {
		t.Errorf("an endless race gave %v", err)
	}
}

func TestAnErrorAtAnyWriteStillGivesOneCommit(t *testing.T) {
	for skip := range 3 {
		for _, fault := range []fakehub.Fault{{Status: 502}, {Status: 502, AfterEffect: true}, {Status: 429, RetryAfter: time.Minute}} {
			w := setup(t, fakehub.Files{}, toMain)
			fault.Skip = skip
			w.hub.Inject(fault)
			if sha := w.publish(sample()); sha != w.repo.Head("main") {
				t.Errorf("after %+v it told of commit %q", fault, sha)
			}
			w.assertFiles(sample(), 2, nil)
		}
	}
}

func TestAPermanentErrorSaysHowToFixIt(t *testing.T) {
	w := setup(t, fakehub.Files{"docs": "a file", "linked/" + report.JSONFile: fakehub.LinkTo + "../docs", "deep/" + report.MarkdownFile + "/x": "x"}, toMain)
	w.assertRefused(table.Table{}, "no cells")
	for folder, want := range map[string]string{"docs": "is a file", "linked": "symbolic link", "deep": "is a folder", "../x": "no path", "/x": "no path", ".git": "no path"} {
		w.to.Path = folder
		w.assertRefused(sample(), want)
	}
	w.to.Path = ""
	w.repo.Protect("main")
	w.assertRefused(sample(), `branch "main" is protected`, "gh-pages")
	if len(w.hub.Writes()) != 3 {
		t.Errorf("it tried again: %d writes", len(w.hub.Writes()))
	}
	w.hub.Reinstall("contents")
	w.assertRefused(sample(), "Contents: write")
}

func TestAReadmeKeepsEveryByteOutsideItsSection(t *testing.T) {
	const before, after = "\xef\xbb\xbf# Caf\xe9\r\n" + report.StartMarker, report.EndMarker + "\nthe end"
	w := setup(t, fakehub.Files{"README.md": before + "\r\nold\r\n" + after}, Target{Publish: matrix.Publish{Branch: "main", Path: "docs", Readme: "README.md"}})
	hostile := sample()
	hostile.Cells[0].Axes["own"] = "$(x) <script> a|b @name " + report.EndMarker + report.StartMarker
	sha := w.publish(hostile)
	readme := w.repo.Files("main")["README.md"]
	section := strings.TrimSuffix(strings.TrimPrefix(readme, before), after)
	if before+section+after != readme || strings.Count(section, "\n") != strings.Count(section, "\r\n") || !w.isPublishCommit(sha) || w.publish(hostile) != "" {
		t.Errorf("the README is %q", readme)
	}
	testbed.Contains(t, section, "\r\n\r\n2 cells: 1 pass, 1 fail.", `\$(x) \<script\> a\|b @&#8203;name`)
	w.assertFiles(hostile, 2, fakehub.Files{"README.md": readme})

	var cells []matrix.Result
	for i := range 600 {
		cells = append(cells, cell("jax", passed))
		cells[i].Axes["own"] = fmt.Sprintf("%0200d", i)
		cells[i].ID = cells[i].Axes.ID()
	}
	large := tableOf(cells...)
	large.WholeRunAt = checkedAt.Add(time.Hour)
	w.publish(large)
	testbed.Contains(t, w.repo.Files("main")["README.md"], "600 cells: 600 pass. [The whole table](./docs/COMPATIBILITY.md)")
}

func TestBadMarkersCommitNothing(t *testing.T) {
	w := setup(t, fakehub.Files{}, Target{Publish: matrix.Publish{Branch: "main", Readme: "README.md"}})
	w.assertRefused(sample(), `has no "README.md"`)
	for readme, want := range map[string]string{
		"text":             "there is no " + report.StartMarker,
		report.StartMarker: "there is no " + report.EndMarker,
		report.EndMarker + "\n" + report.StartMarker:                           "on line 1 comes before " + report.StartMarker + " on line 2",
		report.StartMarker + "\n" + report.EndMarker + "\n" + report.EndMarker: "on line 2 and again on line 3",
	} {
		w.repo.Commit("main", "Edit", fakehub.Files{"README.md": readme})
		w.assertRefused(sample(), want)
	}
	w.to.Readme = report.MarkdownFile
	w.assertRefused(sample(), "written whole")
}

func TestWhatWasPublishedIsReadBack(t *testing.T) {
	w := setup(t, nil, Target{Publish: matrix.Publish{Branch: "gh-pages", Path: "t"}})
	for _, branch := range []string{"main", "gh-pages", "gh-pages"} {
		if got, err := Read(t.Context(), w.client, w.to); err != nil || len(got.Cells) > 0 {
			t.Errorf("with no table: %v, %v", got, err)
		}
		w.repo.Commit(branch, "Add", fakehub.Files{"a": "1"})
	}
	for _, damage := range []string{"<<<<<<<", `{"schema": 2}`, `{"schema": 1, "gate": "passed", "cells": [{"id": "a", "verdict": "fine"}]}`} {
		w.repo.Commit("gh-pages", "Damage", fakehub.Files{"t/" + report.JSONFile: damage})
		if _, err := Read(t.Context(), w.client, w.to); !github.Permanent(err) {
			t.Errorf("%s gave %v", damage, err)
		}
		w.assertRefused(sample(), "is not a table that this gpumatrix can read")
	}
	w.repo.Commit("gh-pages", "Remove", fakehub.Files{"t/" + report.JSONFile: fakehub.Removed})
	w.publish(sample())
	got, err := Read(t.Context(), w.client, w.to)
	if want := report.Render(report.Public(sample()).WriteJSON); err != nil || string(report.Render(got.WriteJSON)) != string(want) {
		t.Errorf("read %v, %v", got, err)
	}
	w.hub.Inject(fakehub.Outage())
	if _, err := Read(t.Context(), w.client, w.to); err == nil {
		t.Error("an outage read as no table")
	}
}
