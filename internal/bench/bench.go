// Package bench measures a task-agent process from outside, over loopback sockets, against a scripted model.
package bench

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Options say what to measure.
type Options struct {
	// Binary is the task-agent command. Peers, if set, is a folder that peers/build has filled.
	Binary, Peers string
	// Measures and Stores are all that can run, unless some are named.
	Measures, Stores []string
	// Fsync is Redis's appendfsync, "everysec" by default, or "off" for no persistence.
	Fsync string
	// Quick shrinks every count and runs the model faster. It shows that the measures work, and little else.
	Quick bool
	// Profiles is a folder for a CPU profile of each service process.
	Profiles string
	// Progress hears what is running, and what is left out.
	Progress io.Writer
}

// The stores.
const (
	Redis    = "redis"
	Embedded = "embedded"
)

type measure struct {
	name, title string
	run         func(*rig, context.Context) error
}

var measures = []measure{
	{"cpu", "The standard turn, 100 at once", (*rig).cpu},
	{"alone", "Added delay, one turn at a time", (*rig).alone},
	{"delay", "Added delay, 100 turns at once, with the handoff feed and waiting claims", (*rig).delay},
	{"crowd", "The standard turn, 400 at once", (*rig).crowd},
	{"sooner", "Time to the first handoff", (*rig).sooner},
	{"idle", "Idle subscribed WebSockets", (*rig).idle},
	{"age", "An old session against a young one", (*rig).age},
	{"claims", "Claim and feedback", (*rig).claims},
	{"listeners", "Many listeners to one session", (*rig).listeners},
	{"resume", "Resuming a long session", (*rig).resume},
	{"interfaces", "A turn through each interface, with a model that does not wait", (*rig).interfaces},
}

// Measures names all that Run can measure.
func Measures() []string {
	names := make([]string, len(measures))
	for i, m := range measures {
		names[i] = m.name
	}
	return names
}

// Run takes the measures one after another. With an error, the report holds those taken so far.
func Run(ctx context.Context, options Options) (*Report, error) {
	report := newReport(options.Quick)
	if err := options.complete(); err != nil {
		return report, err
	}
	dir, err := os.MkdirTemp("", "task-agent-bench-")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(dir)
	model := startModel()
	defer model.close()
	for _, m := range measures {
		if len(options.Measures) > 0 && !slices.Contains(options.Measures, m.name) {
			continue
		}
		fmt.Fprintf(options.Progress, "measuring %s\n", m.name)
		table := &Table{Measure: m.name, Title: m.title}
		if err := m.run(&rig{Options: options, dir: dir, model: model, table: table}, ctx); err != nil {
			return report, fmt.Errorf("%s: %w", m.name, err)
		}
		report.Tables = append(report.Tables, table)
	}
	return report, nil
}

func (o *Options) complete() error {
	if err := among("measure", o.Measures, Measures()); err != nil {
		return err
	}
	o.Fsync = cmp.Or(o.Fsync, "everysec")
	if err := among("fsync setting", []string{o.Fsync}, []string{"off", "everysec", "always"}); err != nil {
		return err
	}
	if _, err := os.Stat(o.peer(goPeers)); o.Peers != "" && err != nil {
		return fmt.Errorf("the peers are not built; run internal/bench/peers/build: %w", err)
	}
	if len(o.Stores) == 0 {
		o.Stores = []string{Redis, Embedded}
		if _, err := exec.LookPath("redis-server"); err != nil {
			fmt.Fprintln(o.Progress, "redis-server is not on the PATH, so Redis and Centrifuge are left out")
			o.Stores = o.Stores[1:]
		}
	}
	return among("store", o.Stores, []string{Redis, Embedded})
}

func (o *Options) peer(program string) string { return filepath.Join(o.Peers, program) }

// has reports whether a program is among the peers.
func (o *Options) has(program string) bool {
	_, err := os.Stat(o.peer(program))
	return o.Peers != "" && err == nil
}

func among(kind string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("no %s is called %q; choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return nil
}
