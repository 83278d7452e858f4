package web

import (
	"net/http"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

const (
	sessionPath  = "/v1/sessions/{id}"
	leasePath    = "/v1/leases/{lease_id}"
	livenessPath = "/healthz"
)

// routes is the whole API. After a change here, or to a type that a route names, run: go test ./web -run OpenAPI -update
func (s *Server) routes() []route {
	const (
		get, post, put = http.MethodGet, http.MethodPost, http.MethodPut
		ok, accepted   = http.StatusOK, http.StatusAccepted
	)
	return append([]route{
		{post, sessionPath + "/windows", user | pushWorker, "submitWindow",
			"Store a window of events, whole or not at all", takes(accepted, submitWindow)},
		{post, sessionPath + "/events", user | pushWorker, "addEvents",
			"Store events for the service to cut into windows", takes(accepted, addEvents)},
		{post, sessionPath + "/cancel", user, "cancel",
			"Stop all of the session's work", gives(ok, cancel)},
		{post, sessionPath + "/answer", user, "answer",
			"Answer a task's question", takes(ok, answer)},
		{post, sessionPath + "/approve", user, "approve",
			"Approve or refuse a task's call", takes(ok, approve)},
		{get, sessionPath + "/ws", user, "openSocket",
			"Receive Frames and send ClientFrames over a WebSocket",
			writes[chat.Frame](http.StatusSwitchingProtocols, mediaJSON, s.openSocket).with(afterParam, epochParam)},
		{get, sessionPath + "/chat", user, "streamChat",
			"Follow the session's frames", follows[chat.Frame](blackboard.Frames)},
		{get, sessionPath + "/messages", user, "listMessages",
			"Read a page of stored frames", gives(ok, listMessages).with(afterParam, epochParam, limitParam)},
		{get, sessionPath + "/handoffs", pushWorker, "streamHandoffs",
			"Follow the session's task events", follows[taskEvent](blackboard.Handoffs)},

		{get, "/v1/sessions", operator, "listSessions",
			"List sessions, newest first", gives(ok, s.listSessions).with(beforeParam, limitParam)},
		{get, sessionPath, operator, "getBoard",
			"Read the session's intents and tasks", gives(ok, getBoard)},
		{http.MethodDelete, sessionPath, operator, "deleteSession",
			"Stop and erase the session", gives(ok, deleteSession)},
		{put, sessionPath + "/profile", operator, "setProfile",
			"Say whom the session serves", takes(ok, setProfile)},
		{post, sessionPath + "/tokens", operator, "createToken",
			"Issue a session token for a browser", gives(ok, s.createToken)},
		{get, sessionPath + "/journal", operator, "listJournal",
			"Read a page of the journal", gives(ok, listJournal).with(afterParam, epochParam, limitParam)},
		{get, sessionPath + "/journal/stream", operator, "streamJournal",
			"Follow the journal", follows[journalEvent](blackboard.Journal)},
		{get, sessionPath + "/ledger", operator, "getLedger",
			"List the model calls and attempts of each intent", gives(ok, getLedger)},
		{post, sessionPath + "/takeover", operator, "takeOver",
			"Take a task from its worker, to report on it with a task_feedback event", takes(ok, takeOver)},
		{post, sessionPath + "/redeliver", operator, "redeliver",
			"Send the session's dead webhook deliveries again", gives(ok, redeliver)},
		{get, "/v1/deliveries/dead", operator, "listDeadDeliveries",
			"List the webhook deliveries that were given up", gives(ok, s.listDeadDeliveries).with(limitParam)},

		{put, "/v1/workers/{worker}", worker, "announce",
			"Announce a worker's actions", takes(ok, s.announce)},
		{post, "/v1/handoffs/claim", worker, "claim",
			"Take a lease on the next task", takes(ok, s.claim).or204("No task came within wait_ms")},
		{post, leasePath + "/heartbeat", worker, "heartbeat",
			"Extend a lease, and learn whether its task was revoked", takes(ok, s.heartbeat)},
		{post, leasePath + "/feedback", worker, "report",
			"Report how a task went", takes(ok, s.report)},

		{post, "/v1/ag-ui", user, "runAGUI",
			"Take an AG-UI RunAgentInput, whose threadId is the session, and stream the run", speaks(mediaEvents, runAGUI).with(untilParam)},
		{post, "/v1/ai-sdk", user, "sendAISDK",
			"Take an AI SDK chat request, whose id is the session, and stream a UI message", speaks(mediaEvents, sendAISDK).with(untilParam)},
		{get, "/v1/ai-sdk/{id}/stream", user, "resumeAISDK",
			"Replay the session's latest UI message, and follow its work",
			writes[object](ok, mediaEvents, resumeAISDK).or204("Nothing has been said in the session")},
		{post, "/mcp", worker, "serveMCP",
			"MCP over Streamable HTTP, with the tools claim, heartbeat and report", s.serveMCP()},

		{get, "/v1/info", anyone, "getInfo", "Describe this deployment", gives(ok, s.getInfo)},
		{get, livenessPath, anyone, "checkLive", "Succeed while the process runs", gives(ok, checkLive)},
		{get, "/readyz", anyone, "checkReady", "Succeed while this node can take writes", gives(ok, s.checkReady)},
		{get, "/metrics", operator, "getMetrics", "Prometheus metrics", delegates("text/plain", s.options.Metrics)},
		{get, "/openapi.json", anyone, "getOpenAPI", "This description", writes[map[string]any](ok, mediaJSON, s.getOpenAPI)},
		{get, "/", anyone, "getConsole", "The console", delegates("text/html", s.options.Console)},
	}, s.playbookRoutes()...)
}
