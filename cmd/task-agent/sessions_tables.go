package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/taskagent/task-agent/internal/ledger"
	"github.com/taskagent/task-agent/web/client"
)

// sheet writes lines and aligned rows. Each value is made one line that is safe for a terminal.
type sheet struct {
	buffer  *bufio.Writer
	columns *tabwriter.Writer
}

func newSheet(out io.Writer) sheet {
	buffer := bufio.NewWriter(out)
	return sheet{buffer, tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)}
}

func (s sheet) row(values ...any) {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = strings.Join(strings.Fields(printable(fmt.Sprint(value))), " ")
	}
	fmt.Fprintln(s.columns, strings.Join(cells, "\t"))
}

func (s sheet) flush() error { return cmp.Or(s.columns.Flush(), s.buffer.Flush()) }

func localTime(seconds float64) string { return time.Unix(int64(seconds), 0).Format(time.DateTime) }

func milliseconds(length int64) string {
	if length == 0 {
		return "-"
	}
	return (time.Duration(length) * time.Millisecond).String()
}

func writeListings(out io.Writer, listings []client.Listing) error {
	table := newSheet(out)
	table.row("SESSION", "LAST CALLED")
	for _, listing := range listings {
		table.row(listing.SessionID, localTime(listing.UpdatedAt))
	}
	return table.flush()
}

func writeLedger(out io.Writer, account ledger.Ledger) error {
	table := newSheet(out)
	table.row("Session " + account.SessionID + ": " + describeTotals(account.Totals))
	for _, intent := range account.Intents {
		table.row()
		table.row(fmt.Sprintf("%s [%s] %s", intent.IntentID, intent.Status, intent.Summary))
		table.row("", localTime(intent.CreatedAt)+", "+describeTotals(intent.Totals))
		writeCalls(table, intent.Calls)
		writeAttempts(table, intent.Tasks)
	}
	for _, window := range account.Windows {
		table.row()
		table.row(fmt.Sprintf("Window %d (%s), outside any intent", window.Generation, window.WindowID))
		table.row("", describeTotals(window.Totals))
		writeCalls(table, window.Calls)
	}
	return table.flush()
}

func describeTotals(totals ledger.Totals) string {
	return fmt.Sprintf("calls %d, tokens in %d, tokens out %d, attempts %d", totals.Calls, totals.InputTokens, totals.OutputTokens, totals.Attempts)
}

func writeCalls(table sheet, calls []*ledger.ModelCall) {
	if len(calls) == 0 {
		return
	}
	table.row("", "CALL", "MODEL", "IN", "OUT", "FIRST TOKEN", "LATENCY", "RESULT")
	for _, call := range calls {
		table.row("", fmt.Sprint(call.Purpose, " ", call.Mode), cmp.Or(call.Model, "-"), call.InputTokens, call.OutputTokens,
			milliseconds(call.FirstTokenMS), milliseconds(call.LatencyMS), call.Result)
	}
}

// writeAttempts puts the goal last, where wide characters cannot push a column out of line.
func writeAttempts(table sheet, tasks []*ledger.TaskAccount) {
	if len(tasks) == 0 {
		return
	}
	table.row()
	table.row("", "STATUS", "ATTEMPT", "WORKER", "LATENCY", "RESULT", "STAGE")
	for _, task := range tasks {
		if len(task.Attempts) == 0 {
			table.row("", task.Status, "-", "-", "-", "-", task.Goal)
		}
		for _, attempt := range task.Attempts {
			table.row("", task.Status, attempt.Attempt, cmp.Or(attempt.Worker, "-"), milliseconds(attempt.LatencyMS), attempt.Result, task.Goal)
		}
	}
}
