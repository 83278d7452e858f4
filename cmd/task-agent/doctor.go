package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/blackboard/boltstore"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/internal/config"
	"github.com/taskagent/task-agent/web/client"
)

const probeTimeout = 10 * time.Second

func init() {
	register(&cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, the store and the models, and say what to fix",
		Long:  "Check the settings, the store and the models, and say what to fix. Each configured model gets one short request.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var exam examination
			exam.run(command.Context())
			if exam.failures > 0 {
				return fmt.Errorf("%d to fix", exam.failures)
			}
			return nil
		},
	})
}

type verdict string

const (
	healthy verdict = "ok"
	caution verdict = "warn"
	broken  verdict = "FAIL"
)

type examination struct{ failures int }

func (e *examination) note(result verdict, subject string, finding any) {
	if result == broken {
		e.failures++
	}
	fmt.Printf("%-4s  %s: %s\n", result, subject, printable(fmt.Sprint(finding)))
}

func (e *examination) run(ctx context.Context) {
	cfg, err := config.Load()
	if err != nil {
		for fault := range strings.SplitSeq(err.Error(), "\n") {
			e.note(broken, "settings", fault)
		}
		return
	}
	e.settings(ctx, cfg)
	e.address(ctx, cfg)
	e.store(ctx, cfg)
	e.models(ctx, cfg)
}

// settings builds a node as serve would, but on an empty store, so that it takes over nobody's work.
func (e *examination) settings(ctx context.Context, cfg *config.Config) {
	for _, warning := range cfg.Warnings {
		e.note(caution, "settings", warning)
	}
	trial, err := newNode(ctx, cfg, memstore.New())
	if err == nil {
		err = trial.drain(ctx)
	}
	if err != nil {
		e.note(broken, "settings", err)
		return
	}
	e.note(healthy, "settings", "valid")
}

func (e *examination) address(ctx context.Context, cfg *config.Config) {
	listener, err := net.Listen("tcp", cfg.Addr)
	if err == nil {
		_ = listener.Close()
		e.note(healthy, "address", cfg.Addr+" is free for `task-agent serve`")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	local := client.New(config.LocalURL(cfg.Addr), "")
	local.RetryFor = 0
	if info, _ := local.Info(ctx); info.Dispatch != "" {
		e.note(healthy, "address", fmt.Sprintf("task-agent %s is running at %s", info.Version, cfg.Addr))
		return
	}
	e.note(broken, "address", fmt.Sprintf("%v; set TASK_AGENT_ADDR to another", err))
}

func (e *examination) store(ctx context.Context, cfg *config.Config) {
	store, err := openStore(cfg)
	if errors.Is(err, boltstore.ErrInUse) {
		e.note(caution, "store", storeName(cfg)+", is held by a running service, so it was not checked")
		return
	}
	if err != nil {
		e.note(broken, "store", err)
		return
	}
	defer store.Close()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var risks []string
	if err = store.Check(ctx); err == nil {
		risks, err = store.Risks(ctx)
	}
	if err != nil {
		e.note(broken, "store", fmt.Sprintf("%s cannot take writes: %v; check it, and TASK_AGENT_REDIS_URL or TASK_AGENT_DATA_DIR", storeName(cfg), err))
		return
	}
	e.note(healthy, "store", storeName(cfg))
	for _, risk := range risks {
		e.note(caution, "store", risk)
	}
}

// models tries each fallback on its own, or a broken model would hide behind it.
func (e *examination) models(ctx context.Context, cfg *config.Config) {
	if cfg.Offline() {
		e.note(caution, "models", offlineNotice)
	}
	tried := map[config.Endpoint]bool{}
	for _, each := range []struct {
		name string
		config.Purpose
	}{{"fast", cfg.Fast}, {"deep", cfg.Deep}, {"act", cfg.Act}, {"verify", cfg.Verify}, {"supervise", cfg.Worker.Supervise}, {"embeddings", cfg.Embeddings}} {
		for i, endpoint := range []config.Endpoint{each.Endpoint, each.Fallback} {
			if !endpoint.Configured() || tried[endpoint] {
				continue
			}
			tried[endpoint] = true
			name := each.name + strings.Repeat(" fallback", i)
			where := endpoint.Model + " at " + origin(cmp.Or(endpoint.BaseURL, "https://api.openai.com"))
			started := time.Now()
			if err := tryModel(ctx, cfg, endpoint, each.name == "embeddings"); err != nil {
				e.note(broken, name+" model", fmt.Sprintf("%s: %v\n%s", where, err, remedy(err, name)))
			} else {
				e.note(healthy, name+" model", fmt.Sprintf("%s answered in %d ms", where, time.Since(started).Milliseconds()))
			}
		}
	}
}

func tryModel(ctx context.Context, cfg *config.Config, endpoint config.Endpoint, embeds bool) error {
	candidate, err := newModel(cfg, config.Purpose{Endpoint: endpoint})
	if err != nil {
		return err
	}
	if embeds {
		_, err = candidate.Embed(ctx, []string{"ready"})
		return err
	}
	// The first words prove the model, and leaving the loop ends the request.
	for _, err := range candidate.Stream(ctx, model.Request{Purpose: "doctor", Messages: []model.Message{model.User("Reply with the word: ready")}}) {
		return err
	}
	return nil
}

func remedy(err error, name string) string {
	own := "TASK_AGENT_" + strings.ToUpper(strings.ReplaceAll(name, " ", "_"))
	if fault, ok := errors.AsType[*brain.Fault](err); ok {
		switch fault.Cause {
		case brain.CauseKey:
			return "Check TASK_AGENT_MODEL_API_KEY, or " + own + "_API_KEY if this model has its own key or URL."
		case brain.CauseQuota:
			return "Add credit to the provider's account."
		case brain.CauseModel:
			return "Set " + own + "_MODEL to a model that this provider serves."
		case brain.CauseStalled:
			return "Raise TASK_AGENT_MODEL_STALL_TIMEOUT if the model is slow to load."
		}
	}
	return "Check that the provider is up, and that TASK_AGENT_MODEL_BASE_URL or " + own + "_BASE_URL names its OpenAI-compatible API."
}
