// Package config reads the settings: from the environment first, then from a .env file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

// Config holds every setting, with defaults filled in. The table in settings.go says what each one means.
type Config struct {
	Addr, URL      string
	APIKey         string
	WorkerKey      string
	AllowedOrigins []string
	TokenTTL       time.Duration
	LogLevel       slog.Level
	LogFormat      string

	RedisURL, DataDir string

	Provider                            Endpoint
	Fast, Deep, Act, Verify, Embeddings Purpose
	RolePrompt                          string
	StallTimeout                        time.Duration
	Grammar                             bool

	ChatWebhookURL, HandoffWebhookURL, WebhookSecret string
	Dispatch                                         handoff.Mode

	MaxConnections                               int
	WindowsPerSecond                             float64
	LiveIntents, Stages, ModelCalls              int
	QuietGap, LongestWait, Unclaimed, SessionTTL time.Duration

	Speculate bool
	Actions   string
	Review    blackboard.ReviewMode

	Workdir, Playbooks string
	Langfuse           Langfuse
	Tracing            Tracing
	// Learning is "on" if successful plans become draft playbooks.
	Learning string

	Worker Worker

	// Warnings name what was ignored, such as a misspelt setting.
	Warnings []string
}

// Langfuse is where traces go. BaseURL is set whenever the keys are.
type Langfuse struct {
	PublicKey, SecretKey, BaseURL string
	host                          string
}

// Load reads the environment, then .env in the current folder if there is one.
func Load() (*Config, error) { return Read(os.Environ(), ".env") }

// Read takes NAME=value pairs and the path of a .env file. It reports all faults at once, and quotes no value.
func Read(environment []string, dotenvPath string) (*Config, error) {
	given, err := readDotenv(dotenvPath)
	if err != nil {
		return nil, err
	}
	for _, pair := range environment {
		if name, text, _ := strings.Cut(pair, "="); strings.TrimSpace(text) != "" {
			given[name] = value{text: text, source: "the environment"}
		}
	}
	c := new(Config)
	c.Tracing.collect(given)
	c.Warnings = c.Tracing.warnings()
	var faults []error
	for _, group := range c.groups() {
		for _, setting := range group.settings {
			found := given[setting.name]
			delete(given, setting.name)
			if text := cmp.Or(strings.TrimSpace(found.text), setting.preset); text != "" {
				if err := setting.set(text); err != nil {
					faults = append(faults, fmt.Errorf("%s (%s) %w", setting.name, found.source, err))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if strings.HasPrefix(strings.ToUpper(name), "TASK_AGENT_") {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s (%s) is not a setting and is ignored", name, given[name].source))
		}
	}
	if len(faults) == 0 {
		c.derive()
		faults = c.conflicts()
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return c, nil
}

// derive fills in the defaults that depend on other settings or on the machine.
func (c *Config) derive() {
	c.URL = cmp.Or(c.URL, LocalURL(c.Addr))
	c.DataDir = cmp.Or(c.DataDir, defaultDataDir())
	c.Fast.inherit(c.Provider)
	c.Deep.inherit(c.Provider)
	c.Embeddings.inherit(c.Provider)
	c.Worker.Supervise.inherit(c.Provider)
	c.Act.follow(c.Deep)
	c.Verify.follow(c.Deep)
	if c.Langfuse.PublicKey != "" {
		c.Langfuse.BaseURL = cmp.Or(c.Langfuse.BaseURL, c.Langfuse.host, "https://cloud.langfuse.com")
	}
}

func (c *Config) conflicts() (faults []error) {
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{c.Fast.Configured() != c.Deep.Configured(), "only one brain has a provider: set TASK_AGENT_MODEL_BASE_URL or TASK_AGENT_MODEL_API_KEY, or give both brains their own"},
		{c.WorkerKey != "" && c.WorkerKey == c.APIKey, "TASK_AGENT_WORKER_KEY must differ from TASK_AGENT_API_KEY, or workers are operators"},
		{c.WebhookSecret == "" && c.ChatWebhookURL+c.HandoffWebhookURL != "", "TASK_AGENT_WEBHOOK_SECRET is needed to sign webhooks: make one with `echo whsec_$(openssl rand -base64 32)`"},
		{c.QuietGap > c.LongestWait, "TASK_AGENT_WINDOW_QUIET_GAP must not exceed TASK_AGENT_WINDOW_LONGEST_WAIT"},
	} {
		if rule.broken {
			faults = append(faults, errors.New(rule.message))
		}
	}
	if (c.Langfuse.PublicKey == "") != (c.Langfuse.SecretKey == "") {
		c.Langfuse = Langfuse{}
		c.Warnings = append(c.Warnings, "Langfuse tracing is off: it needs both LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY")
	}
	return faults
}

// LocalURL is the URL under which this machine reaches a listen address.
func LocalURL(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// defaultDataDir is empty for a user with no home.
func defaultDataDir() string {
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "task-agent")
	}
	locate, below := os.UserHomeDir, ".local/share"
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		locate, below = os.UserConfigDir, ""
	}
	base, err := locate()
	if err != nil {
		return ""
	}
	return filepath.Join(base, below, "task-agent")
}
