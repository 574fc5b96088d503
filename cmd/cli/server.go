//go:build linux

package cli

import (
	"errors"
	"net"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpumatrix/gpumatrix/internal/badinput"
	"github.com/gpumatrix/gpumatrix/results"
	"github.com/gpumatrix/gpumatrix/scheduler"
	"github.com/gpumatrix/gpumatrix/server"
)

const (
	defaultListen = "127.0.0.1:4222"
	defaultHTTP   = "127.0.0.1:4280"
	day           = 24 * time.Hour
	// serverGCPercent trades a little CPU for less memory, since an open run lies in it whole.
	serverGCPercent = 90
	// minLease holds a few heartbeats.
	minLease = 4 * time.Second
)

func serverCommand(global *globalFlags) *cobra.Command {
	command := &cobra.Command{
		Use:         "server",
		Short:       "Run a fleet's server",
		Long:        "Run a fleet's server.\n\nIt serves a dashboard on --http. That asks for the token in the state folder's\naccess/dashboard-token, except for the pages of a public project. At a terminal, the server\nprints a link that signs you in.",
		Example:     "  gpumatrix server --listen :4222 --config server.yaml\n  gpumatrix server --nats nats1:4222,nats2:4222 --credentials server.creds",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{isService: "true"},
	}
	config := server.Config{Keep: 90 * day, Scheduler: scheduler.Config{Lease: scheduler.DefaultLease, WorkerWait: 5 * time.Minute}}
	config.KeepFiles = results.DefaultFileRetention()
	flags := command.Flags()
	listen := flags.String("listen", defaultListen, "take workers and clients on `HOST:PORT`")
	http := flags.String("http", defaultHTTP, "serve the dashboard, metrics and health checks on `HOST:PORT`, or nowhere if that is empty")
	webhook := flags.String("webhook", "", "take GitHub's webhooks, and nothing else, on `HOST:PORT`")
	settings := flags.String("config", "", "read the projects, and how to reach GitHub, from `FILE`")
	flags.Var(duration{&config.Scheduler.WorkerWait, 0}, "worker-wait", "let a cell that no worker can test wait this long for one")
	flags.Var(duration{&config.Scheduler.Lease, minLease}, "lease", "count a worker as lost once it has been silent this long")
	flags.Var(duration{&config.Keep, time.Hour}, "keep", "remove runs and logs this long after they ended")
	flags.Var(duration{&config.KeepFiles.Age, time.Hour}, "keep-files", "remove builds' outputs and artifacts this long after their last use")
	flags.Var((*byteSize)(&config.KeepFiles.Bytes), "files-limit", "remove the oldest outputs and artifacts once all of them are past `SIZE`")
	addLogin(command, &config.NATS, "nats", "use the NATS servers at `URLS`, in place of --listen")
	format := addFormat(command, formatText, formatJSON)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		log := global.serviceLogger(format)
		if (config.NATS.Server == "") != (config.NATS.File == "") || config.NATS.Server != "" && flags.Changed("listen") {
			return badinput.Errorf("give either --listen, or --nats with --credentials")
		}
		config.Listen, err = net.ResolveTCPAddr("tcp", *listen)
		if err != nil {
			return badinput.Errorf("--listen: %w; write HOST:PORT, as in 0.0.0.0:4222", err)
		}
		config.State = global.state
		if *settings != "" {
			config.Settings, err = server.LoadSettings(*settings)
			if err != nil {
				return err
			}
		}
		if *webhook != "" {
			if len(config.GitHub.WebhookSecret) == 0 {
				return badinput.Errorf("--webhook takes a secret; name its file under github.webhook_secret_file in --config")
			}
			config.Webhook, err = new(net.ListenConfig).Listen(command.Context(), "tcp", *webhook)
			if err != nil {
				return badinput.Errorf("--webhook: %w; give a HOST:PORT that is free", err)
			}
		}
		if *http == "" && config.DashboardURL != "" {
			return badinput.Errorf("dashboard_url would link checks to a dashboard that --http turns off; remove one of them")
		}
		if *http != "" {
			config.HTTP, err = new(net.ListenConfig).Listen(command.Context(), "tcp", *http)
		}
		if err != nil && flags.Changed("http") {
			return badinput.Errorf("--http: %w; give a HOST:PORT that is free", err)
		} else if err != nil {
			log.Warn().Err(err).Msg("there will be no dashboard and no metrics; give a free address with --http")
		}
		if isTerminal(global.stderr) && format.name != formatJSON {
			config.Terminal = global.stderr
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(serverGCPercent)
		}
		return server.Run(command.Context(), config, log)
	}
	return command
}

// duration is a flag that also takes days.
type duration struct {
	value   *time.Duration
	minimum time.Duration
}

func (d duration) Type() string { return "TIME" }

func (d duration) String() string {
	if *d.value > 0 && *d.value%day == 0 {
		return strconv.Itoa(int(*d.value/day)) + "d"
	}
	return d.value.String()
}

func (d duration) Set(text string) (err error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		*d.value = time.Duration(count) * day
	} else {
		*d.value, err = time.ParseDuration(text)
	}
	if err != nil {
		return errors.New("write a length of time such as 90s, 10m or 30d")
	}
	if *d.value < d.minimum {
		return errors.New("give at least " + d.minimum.String())
	}
	return nil
}
