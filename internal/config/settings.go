package config

import (
	"slices"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

type setting struct {
	name string
	// preset is the default, written as a user would write it.
	preset  string
	set     parser
	meaning string
}

type group struct {
	title    string
	settings []setting
}

// groups is the one list of settings. To add one, give it a line here and a field in Config; then
// `go test ./internal/config -update` rewrites .env.example and the tables of docs/settings.md.
func (c *Config) groups() []group {
	return []group{
		{"Models", []setting{
			{"TASK_AGENT_MODEL_API_KEY", "", key(&c.Provider.APIKey), "The provider's key. With no key and no URL, the offline planner runs"},
			{"TASK_AGENT_MODEL_BASE_URL", "", httpURL(&c.Provider.BaseURL), "An OpenAI-compatible API; OpenAI if unset. A URL alone is enough, and one with no path gets `/v1`"},
			{"TASK_AGENT_ROLE_PROMPT", "", prose(&c.RolePrompt), "The persona given to both brains, in place of the built-in one"},
			{"TASK_AGENT_MODEL_STALL_TIMEOUT", "30s", duration(&c.StallTimeout), "Longest wait for a model's next token; keep-alives do not count"},
			{"TASK_AGENT_MODEL_GRAMMAR", "false", toggle(&c.Grammar), "Send llama.cpp a grammar of the tags, so that rulings and plans can only be well formed"},
		}},
		{"Models by purpose", slices.Concat(
			c.Fast.settings("fast", "gpt-5.4-nano", "The fast brain, which acknowledges and rules on each window"),
			c.Deep.settings("deep", "gpt-5.4-mini", "The deep brain, which plans"),
			c.Act.settings("act", "", "The bundled action agent; the deep brain's model if unset"),
			c.Verify.settings("verify", "", "The check of a stage's result; the deep brain's model if unset"),
			c.Worker.Supervise.settings("supervise", "", "Reviews the bundled action agent's course; none does if unset"),
			c.Embeddings.settings("embeddings", "", "Embeddings for retrieval; none are used if unset"),
		)},
		{"Server", []setting{
			{"TASK_AGENT_ADDR", "127.0.0.1:8080", address(&c.Addr), "Listen address. Any but loopback needs `TASK_AGENT_API_KEY`"},
			{"TASK_AGENT_API_KEY", "", key(&c.APIKey), "Bearer key of operators, who may do everything"},
			{"TASK_AGENT_WORKER_KEY", "", key(&c.WorkerKey), "Bearer key of action agents, who may announce, claim and use their leases"},
			{"TASK_AGENT_ALLOWED_ORIGINS", "", origins(&c.AllowedOrigins), "Other sites whose pages may call the service, such as `https://app.example.com`, with commas between"},
			{"TASK_AGENT_TOKEN_TTL", "1h", duration(&c.TokenTTL), "Lifetime of a session token"},
			{"TASK_AGENT_LOG_LEVEL", "info", logLevel(&c.LogLevel), "`debug`, `info`, `warn` or `error`"},
			{"TASK_AGENT_LOG_FORMAT", "text", oneOf(&c.LogFormat, "text", "json"), "`text` or `json`; the log goes to standard error"},
		}},
		{"Store", []setting{
			{"TASK_AGENT_REDIS_URL", "", line(&c.RedisURL), "Redis blackboard, which several nodes can share; the embedded store if unset"},
			{"TASK_AGENT_DATA_DIR", "", line(&c.DataDir), "Folder of the embedded store; `task-agent` in the user's data folder if unset"},
			{"TASK_AGENT_SESSION_TTL", "", duration(&c.SessionTTL), "Erase a session that has been idle this long; sessions are kept if unset"},
		}},
		{"Delivery", []setting{
			{"TASK_AGENT_DISPATCH", "", oneOf(&c.Dispatch, handoff.ModeClaim, handoff.ModePush), "How action agents get work, `claim` or `push`; if unset, `push` only with a handoff webhook"},
			{"TASK_AGENT_CHAT_WEBHOOK_URL", "", httpURL(&c.ChatWebhookURL), "Gets every chat message"},
			{"TASK_AGENT_HANDOFF_WEBHOOK_URL", "", httpURL(&c.HandoffWebhookURL), "Gets every task event"},
			{"TASK_AGENT_WEBHOOK_SECRET", "", key(&c.WebhookSecret), "Signs webhooks: `whsec_` and the base64 of 24 to 64 random bytes"},
			{"TASK_AGENT_UNCLAIMED_AFTER", "2m", duration(&c.Unclaimed), "Tell the user when no agent has taken a task for this long"},
		}},
		{"Planning", []setting{
			{"TASK_AGENT_ACTIONS", "", line(&c.Actions), "A YAML or JSON file with the operator's catalogue of actions"},
			{"TASK_AGENT_SPECULATE", "false", toggle(&c.Speculate), "Start planning before the ruling: a first handoff comes sooner, and a message that needs no new plan wastes a deep call"},
			{"TASK_AGENT_REVIEW", "risky", oneOf(&c.Review, blackboard.ReviewNone, blackboard.ReviewRisky, blackboard.ReviewAll), "Which plans a model scores and revises: `none`, `risky` or `all`. With `all`, no stage goes out before the review"},
		}},
		{"Limits", []setting{
			{"TASK_AGENT_WINDOWS_PER_SECOND", "50", rate(&c.WindowsPerSecond), "Per session; past it, 429 with `Retry-After`"},
			{"TASK_AGENT_MAX_LIVE_INTENTS", "16", count(&c.LiveIntents), "Requests under way in one session"},
			{"TASK_AGENT_MAX_STAGES", "64", count(&c.Stages), "Stages in one plan"},
			{"TASK_AGENT_MAX_MODEL_CALLS", "2048", count(&c.ModelCalls), "Model calls in flight on one node; further ones queue"},
			{"TASK_AGENT_MAX_CONNECTIONS", "20000", count(&c.MaxConnections), "Connections to one node"},
			{"TASK_AGENT_WINDOW_QUIET_GAP", "400ms", duration(&c.QuietGap), "Loose events become a window after this much silence"},
			{"TASK_AGENT_WINDOW_LONGEST_WAIT", "2s", duration(&c.LongestWait), "Loose events become a window this long after the first, at the latest"},
		}},
		{"Commands", []setting{
			{"TASK_AGENT_URL", "", httpURL(&c.URL), "The service that `chat` and the other client commands talk to; from `TASK_AGENT_ADDR` if unset"},
			{"TASK_AGENT_WORKDIR", "workspace", line(&c.Workdir), "The only folder that the bundled worker's file tools touch"},
			{"TASK_AGENT_PLAYBOOKS", "", line(&c.Playbooks), "A folder of playbooks, validated and made active at start"},
			{"TASK_AGENT_PLAYBOOK_LEARNING", "off", oneOf(&c.Learning, "off", "on"), "With `on`, each successful plan becomes a draft playbook, which outlives its session"},
		}},
		{"Worker", c.Worker.settings()},
		{"Tracing", append([]setting{
			{"LANGFUSE_PUBLIC_KEY", "", key(&c.Langfuse.PublicKey), "With the secret key, turns Langfuse tracing on"},
			{"LANGFUSE_SECRET_KEY", "", key(&c.Langfuse.SecretKey), "The project's secret key"},
			{"LANGFUSE_BASE_URL", "", httpURL(&c.Langfuse.BaseURL), "The Langfuse server; its EU cloud if unset"},
			{"LANGFUSE_HOST", "", httpURL(&c.Langfuse.host), "Used when `LANGFUSE_BASE_URL` is unset"},
		}, c.Tracing.settings()...)},
	}
}
