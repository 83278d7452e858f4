package main

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/internal/bench"
)

func init() {
	var options bench.Options
	var asJSON bool
	command := &cobra.Command{
		Use:   "bench [MEASURE...]",
		Short: "Measure the service's speed on this machine",
		Long: "Measure the service's speed on this machine. It starts its own service, scripted model and Redis on loopback,\n" +
			"and reads none of your settings. All the measures take about six minutes:\n" + strings.Join(bench.Measures(), ", ") + ".",
		RunE: func(command *cobra.Command, measures []string) error {
			options.Measures, options.Progress = measures, command.ErrOrStderr()
			return runBench(command, options, asJSON)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&asJSON, "json", false, "print JSON instead of tables")
	flags.BoolVar(&options.Quick, "quick", false, "use tiny loads, only to see that the measures run")
	flags.StringSliceVar(&options.Stores, "store", nil, "redis or embedded (default both)")
	flags.StringVar(&options.Fsync, "fsync", "", "how Redis syncs its log: everysec, always, or off for no log (default everysec)")
	flags.StringVar(&options.Peers, "peers", "", "also measure the peers, from the `folder` that internal/bench/peers/build has filled")
	flags.StringVar(&options.Profiles, "profiles", "", "write each service's CPU profile to this `folder`")
	command.Args = cobra.ArbitraryArgs
	command.AddCommand(&cobra.Command{Use: "serve PROFILE", Hidden: true, Args: cobra.ExactArgs(1), RunE: serveProfiled})
	register(command)
}

func runBench(command *cobra.Command, options bench.Options, asJSON bool) (err error) {
	if options.Binary, err = os.Executable(); err != nil {
		return err
	}
	// The processes run in other folders.
	for _, path := range []*string{&options.Peers, &options.Profiles} {
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return err
			}
		}
	}
	report, err := bench.Run(command.Context(), options)
	switch {
	case len(report.Tables) == 0:
		return err
	case asJSON:
		return cmp.Or(err, json.NewEncoder(command.OutOrStdout()).Encode(report))
	}
	return cmp.Or(err, report.Print(command.OutOrStdout()))
}

func serveProfiled(command *cobra.Command, args []string) error {
	profile, err := os.Create(args[0])
	if err != nil {
		return err
	}
	defer profile.Close()
	if err := pprof.StartCPUProfile(profile); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return serve(command.Context(), false)
}
