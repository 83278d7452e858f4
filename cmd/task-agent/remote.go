package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/taskagent/task-agent/internal/config"
	"github.com/taskagent/task-agent/web/client"
)

// startingGrace lets `task-agent serve & task-agent chat` work.
const startingGrace = 2 * time.Second

// connect returns an operator's client of the running service, or says what to do if there is none.
func connect(ctx context.Context, cfg *config.Config) (*client.Client, client.Info, error) {
	probe := client.New(cfg.URL, "")
	probe.RetryFor = startingGrace
	info, err := probe.Info(ctx)
	if err != nil {
		return nil, info, fmt.Errorf("no service answers at %s: start one with `task-agent serve`, or set TASK_AGENT_URL (%w)", origin(cfg.URL), err)
	}
	if info.Auth && cfg.APIKey == "" {
		return nil, info, errors.New("the service needs a key: set TASK_AGENT_API_KEY")
	}
	return client.New(cfg.URL, cfg.APIKey), info, nil
}

// origin is the part of a URL that holds no secret.
func origin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "a malformed URL"
	}
	return parsed.Scheme + "://" + parsed.Host
}
