package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/chat"
)

// slashCommand matches a name, the number of an ask, and the rest. A path such as /etc/hosts is no command.
var slashCommand = regexp.MustCompile(`^/(\w+)(?:\s+#(\d+))?(?:\s+(.*))?$`)

// obey carries out one line of the chat command's input.
func (c *conversation) obey(ctx context.Context, line string) error {
	parts := slashCommand.FindStringSubmatch(line)
	if parts == nil {
		if strings.HasPrefix(line, "//") {
			line = line[1:]
		}
		event := blackboard.Say(line)
		event.ID = "event-" + rand.Text()
		c.said[event.ID] = true
		_, err := c.session.SubmitWindow(ctx, blackboard.Window{Events: []blackboard.Event{event}})
		return err
	}
	switch name, number, text := parts[1], parts[2], parts[3]; name {
	case "stop":
		return c.session.Cancel(ctx)
	case "plan":
		return c.showPlan(ctx)
	case "answer":
		ask, err := c.pick(ctx, chat.ReasonQuestion, number)
		if err != nil {
			return err
		}
		return c.session.Answer(ctx, *ask.TaskID, ask.MessageID, text)
	case "approve", "deny":
		if text != "" {
			return fmt.Errorf("/%s takes only a number, as in /%[1]s #1", name)
		}
		ask, err := c.pick(ctx, chat.ReasonApproval, number)
		if err != nil {
			return err
		}
		return c.session.Approve(ctx, *ask.TaskID, ask.MessageID, name == "approve")
	case "help":
		c.screen.line(chatHelp)
		return nil
	case "quit", "exit":
		return errQuit
	default:
		return fmt.Errorf("/%s is no command; /help lists them", name)
	}
}

// pick returns the ask that a reply is for. Only one that was shown, and is its task's latest, can be picked.
func (c *conversation) pick(ctx context.Context, reason chat.Reason, number string) (*chat.Message, error) {
	board, err := c.session.Board(ctx)
	if err != nil {
		return nil, err
	}
	var open []*chat.Message
	for i, ask := range c.asks {
		waits := slices.ContainsFunc(board.Tasks, func(task blackboard.TaskView) bool { return task.TaskID == *ask.TaskID && task.Waiting != "" })
		askedAgain := slices.ContainsFunc(c.asks[i+1:], func(later *chat.Message) bool { return *later.TaskID == *ask.TaskID })
		if waits && !askedAgain && ask.Payload.Reason == reason && (number == "" || number == strconv.Itoa(i+1)) {
			open = append(open, ask)
		}
	}
	switch len(open) {
	case 0:
		return nil, fmt.Errorf("no such %s is waiting", reason)
	case 1:
		return open[0], nil
	}
	return nil, errors.New("several are waiting: say which, as in #1")
}

func (c *conversation) showPlan(ctx context.Context) error {
	board, err := c.session.Board(ctx)
	if err != nil {
		return err
	}
	if len(board.Intents) == 0 {
		c.screen.line("Nothing is planned.")
	}
	for _, intent := range board.Intents {
		c.screen.line(fmt.Sprintf("[%s] %s", intent.Status, intent.Summary))
		for _, task := range board.Tasks {
			if task.IntentID == intent.IntentID {
				c.screen.line(fmt.Sprintf("  %d. [%s] %s", task.StageIndex, task.Status, task.Goal))
			}
		}
	}
	return nil
}
