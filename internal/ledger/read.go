package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/handoff"
)

type reader struct {
	ledger  Ledger
	calls   []*ModelCall
	running map[string]*ModelCall
	intents map[string]*IntentAccount
	tasks   map[string]*TaskAccount
	// generations holds that of each window.
	generations map[string]int64
	// dispatch is the mode that the session had at the record being read.
	dispatch handoff.Mode
}

// Read makes a session's ledger. pages returns the journal's entries that follow entry number after, and none at its end.
func Read(sessionID string, pages func(after int64) ([]json.RawMessage, error)) (Ledger, error) {
	r := &reader{
		ledger:  Ledger{SessionID: sessionID, Intents: []*IntentAccount{}, Windows: []*WindowAccount{}},
		running: map[string]*ModelCall{}, intents: map[string]*IntentAccount{}, tasks: map[string]*TaskAccount{},
		generations: map[string]int64{},
	}
	for {
		entries, err := pages(r.ledger.JournalSeq)
		if err != nil {
			return Ledger{}, err
		}
		if len(entries) == 0 {
			r.assignCalls()
			return r.ledger, nil
		}
		for _, entry := range entries {
			r.ledger.JournalSeq++
			if err := r.take(entry); err != nil {
				return Ledger{}, fmt.Errorf("journal record %d: %w", r.ledger.JournalSeq, err)
			}
		}
	}
}

func (r *reader) take(entry []byte) error {
	switch kind := blackboard.RecordType(entry); {
	case kind == blackboard.RecordInput:
		r.dispatch = cmp.Or(handoff.Mode(gjson.GetBytes(entry, "payload.settings.dispatch").Str), r.dispatch)
	case kind == blackboard.RecordWindow:
		return decode(entry, func(origin blackboard.Origin, _ float64) { r.generations[origin.WindowID] = origin.Generation })
	case kind == blackboard.RecordIntent:
		return decode(entry, r.takeIntent)
	case kind == blackboard.RecordRuling:
		return decode(entry, r.takeRuling)
	case kind == blackboard.RecordCallStarted, kind == blackboard.RecordCallEnded:
		return decode(entry, r.takeCall)
	case kind == blackboard.RecordAttemptBegan, kind == blackboard.RecordAttemptEnded:
		return decode(entry, r.takeAttempt)
	case strings.HasPrefix(kind, "task."):
		return decode(entry, func(notice handoff.Notice, at float64) {
			if r.takeNotice(notice); r.dispatch == handoff.ModePush {
				r.takePush(kind, notice, at)
			}
		})
	}
	return nil
}

func decode[P any](entry []byte, take func(payload P, at float64)) error {
	var record blackboard.Record[P]
	err := json.Unmarshal(entry, &record)
	if err == nil {
		take(record.Payload, record.CreatedAt)
	}
	return err
}

func (r *reader) intent(id string) *IntentAccount {
	if r.intents[id] == nil {
		r.intents[id] = &IntentAccount{IntentID: id, Rulings: []WindowRuling{}, Calls: []*ModelCall{}, Tasks: []*TaskAccount{}}
		r.ledger.Intents = append(r.ledger.Intents, r.intents[id])
	}
	return r.intents[id]
}

func (r *reader) takeIntent(view blackboard.IntentView, _ float64) {
	intent := r.intent(view.IntentID)
	intent.ParentIntentID, intent.Summary, intent.Status = view.ParentIntentID, view.Summary, view.Status
	intent.CreatedAt, intent.EndedAt = view.CreatedAt, view.EndedAt
}

func (r *reader) takeRuling(ruling blackboard.RulingRecord, at float64) {
	if ruling.IntentID != "" {
		intent := r.intent(ruling.IntentID)
		intent.Rulings = append(intent.Rulings, WindowRuling{WindowID: ruling.WindowID, Relation: ruling.Relation, At: at})
	}
}

func (r *reader) takeCall(record blackboard.CallRecord, at float64) {
	if call := r.running[record.RunID]; call != nil {
		call.CallRecord = record
		delete(r.running, record.RunID)
		return
	}
	record.Result = Running
	r.running[record.RunID] = &ModelCall{CallRecord: record, StartedAt: at}
	r.calls = append(r.calls, r.running[record.RunID])
}

func (r *reader) takeNotice(notice handoff.Notice) {
	if notice.Handoff != nil {
		intent := r.intent(notice.IntentID)
		r.tasks[notice.TaskID] = &TaskAccount{TaskID: notice.TaskID, Key: notice.Key, Goal: notice.Handoff.Task.Goal, Attempts: []*Attempt{}}
		intent.Tasks = append(intent.Tasks, r.tasks[notice.TaskID])
	}
	if task := r.tasks[notice.TaskID]; task != nil {
		task.Status = notice.Status
	}
}

// takePush finds the attempt of a pushed task, which has no lease: from its permission until it is no longer under way.
func (r *reader) takePush(kind string, notice handoff.Notice, at float64) {
	task := r.tasks[notice.TaskID]
	if task == nil {
		return
	}
	record := blackboard.AttemptRecord{TaskID: notice.TaskID, IntentID: notice.IntentID, Attempt: 1}
	running := len(task.Attempts) > 0 && task.Attempts[len(task.Attempts)-1].Result == Running
	switch {
	case !running && (kind == handoff.TaskCreated || kind == handoff.TaskReady):
	case running && notice.Status == handoff.Completed:
		record.Result = string(handoff.OutcomeSuccess)
	case running && notice.Status != handoff.Active && notice.Status != handoff.Partial:
		record.Result = string(notice.Status)
	default:
		return
	}
	r.takeAttempt(record, at)
}

func (r *reader) takeAttempt(record blackboard.AttemptRecord, at float64) {
	switch task := r.tasks[record.TaskID]; {
	case task == nil:
	case record.Result == "":
		if len(task.Attempts) == 0 || task.Attempts[len(task.Attempts)-1].Attempt != record.Attempt {
			r.intent(record.IntentID).Totals.Attempts++
			r.ledger.Totals.Attempts++
		}
		task.Attempts = append(task.Attempts, &Attempt{Attempt: record.Attempt, Worker: record.Worker, StartedAt: at, Result: Running})
	case len(task.Attempts) > 0:
		attempt := task.Attempts[len(task.Attempts)-1] // A task has one lease at a time.
		attempt.Result, attempt.LatencyMS = record.Result, int64(math.Round((at-attempt.StartedAt)*1000))
	}
}

// assignCalls comes last, because a think learns its intent only as it runs.
func (r *reader) assignCalls() {
	windows := map[string]*WindowAccount{}
	for _, call := range r.calls {
		r.ledger.Totals.add(call)
		if intent := r.intents[call.IntentID]; intent != nil {
			intent.Calls = append(intent.Calls, call)
			intent.Totals.add(call)
			continue
		}
		window := windows[call.WindowID]
		if window == nil {
			window = &WindowAccount{WindowID: call.WindowID, Generation: r.generations[call.WindowID]}
			windows[call.WindowID], r.ledger.Windows = window, append(r.ledger.Windows, window)
		}
		window.Calls = append(window.Calls, call)
		window.Totals.add(call)
	}
	slices.SortFunc(r.ledger.Windows, func(a, b *WindowAccount) int { return cmp.Compare(a.Generation, b.Generation) })
}
