package config

import (
	"strings"
	"time"
	"unicode"
)

// Worker holds the settings of the bundled action agent.
type Worker struct {
	Allow, Deny []string
	Concurrency int
	Lease       time.Duration
	Supervise   Purpose

	MCPFile, KnowledgeDir, Python string
	TavilyKey, TavilyURL          string

	Rounds, ModelCalls, ToolCalls, Tokens int
	Time                                  time.Duration
}

func (w *Worker) settings() []setting {
	return []setting{
		{"TASK_AGENT_WORKER_ALLOW", "", names(&w.Allow), "Tools whose side effects need no approval, such as `write_file` or `github__*`, with commas between"},
		{"TASK_AGENT_WORKER_DENY", "", names(&w.Deny), "Tools that the worker neither announces nor uses, in the same form"},
		{"TASK_AGENT_WORKER_CONCURRENCY", "4", count(&w.Concurrency), "Tasks that one worker does at once"},
		{"TASK_AGENT_WORKER_LEASE", "10s", duration(&w.Lease), "How long after a worker's death its task goes to another"},
		{"TASK_AGENT_MCP_FILE", "", line(&w.MCPFile), "A JSON file of `mcpServers`, whose tools the worker gets"},
		{"TASK_AGENT_KNOWLEDGE_DIR", "", line(&w.KnowledgeDir), "A folder of documents for `search_knowledge` and the deep brain"},
		{"TASK_AGENT_PYTHON", "", line(&w.Python), "An interpreter, such as `python3`, which turns `run_python` on"},
		{"TAVILY_API_KEY", "", key(&w.TavilyKey), "Turns `web_search` on"},
		{"TASK_AGENT_TAVILY_URL", "", httpURL(&w.TavilyURL), "A gateway to use in place of Tavily's search endpoint"},
		{"TASK_AGENT_WORKER_MAX_ROUNDS", "10", count(&w.Rounds), "Rounds of thinking for one task"},
		{"TASK_AGENT_WORKER_MAX_MODEL_CALLS", "12", count(&w.ModelCalls), "Model calls for one task, checks included"},
		{"TASK_AGENT_WORKER_MAX_TOOL_CALLS", "16", count(&w.ToolCalls), "Tool calls for one task"},
		{"TASK_AGENT_WORKER_MAX_TOKENS", "24000", count(&w.Tokens), "Tokens in and out for one task"},
		{"TASK_AGENT_WORKER_MAX_TIME", "180s", duration(&w.Time), "Working time for one task; waiting for the user does not count"},
	}
}

func names(field *[]string) parser {
	return func(text string) error {
		*field = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		return nil
	}
}
