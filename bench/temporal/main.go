// Command temporal is a peer: it runs `true` as the activities of one workflow, on a
// Temporal dev server that keeps its state in the current folder. It prints how many
// came back and the nanoseconds that they took, which leave out the server's start.
//
// It is a module of its own, so that gpumatrix does not depend on Temporal.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

const queue = "cells"

func main() {
	program := flag.String("temporal", "temporal", "Temporal's command")
	cells := flag.Int("cells", 1000, "how many activities")
	slots := flag.Int("slots", 2, "how many at once")
	flag.Parse()
	if err := measure(context.Background(), *program, *cells, *slots); err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, program string, cells, slots int) (err error) {
	server, err := testsuite.StartDevServer(ctx, testsuite.DevServerOptions{
		ExistingPath: program, DBFilename: "temporal.db", LogLevel: "error", Stdout: os.Stderr,
		ExtraArgs:     []string{"--dynamic-config-value", "frontend.enableServerVersionCheck=false"},
		ClientOptions: &client.Options{Logger: slog.New(slog.DiscardHandler)},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	w := worker.New(server.Client(), queue, worker.Options{MaxConcurrentActivityExecutionSize: slots})
	w.RegisterWorkflow(runMatrix)
	w.RegisterActivity(runCell)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	var passed int
	var took time.Duration
	for _, count := range []int{slots, cells} { // The first warms the server up.
		start := time.Now()
		run, err := server.Client().ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queue}, runMatrix, count)
		if err == nil {
			err = run.Get(ctx, &passed)
		}
		if err != nil {
			return err
		}
		took = time.Since(start)
	}
	fmt.Println(passed, took.Nanoseconds())
	return nil
}

func runMatrix(ctx workflow.Context, cells int) (passed int, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	futures := make([]workflow.Future, cells)
	for i := range futures {
		futures[i] = workflow.ExecuteActivity(ctx, runCell)
	}
	for _, future := range futures {
		if err := future.Get(ctx, nil); err != nil {
			return passed, err
		}
		passed++
	}
	return passed, nil
}

func runCell(ctx context.Context) error { return exec.CommandContext(ctx, "true").Run() }
