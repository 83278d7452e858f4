package web

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/session"
)

const (
	maxPageLength     = 1000
	defaultListLength = 100
)

var (
	afterParam  = parameter{"after", "integer", "Start after this seq; 0 by default. On streams, Last-Event-ID wins over it"}
	epochParam  = parameter{"epoch", "string", "The epoch that the seq belongs to. If the session has another, the cursor is lost"}
	limitParam  = parameter{"limit", "integer", "The most entries to return; never more than 1000"}
	beforeParam = parameter{"before", "number", "List only sessions whose updated_at is earlier"}
)

// pageEnd says where a page of a log ends: Next is the `after` of the next page, and Last the log's latest seq.
type pageEnd struct {
	Next  int64  `json:"next"`
	Last  int64  `json:"last"`
	Epoch string `json:"epoch"`
}

type framePage struct {
	Frames []json.RawMessage `json:"frames"`
	pageEnd
}

type journalPage struct {
	Events []json.RawMessage `json:"events"`
	pageEnd
}

type sessionList struct {
	Sessions []session.Listing `json:"sessions"`
}

type deadDeliveryList struct {
	Deliveries []session.DeadDelivery `json:"deliveries"`
}

func listMessages(c *call) (framePage, error) {
	entries, end, err := c.page(blackboard.Frames)
	return framePage{entries, end}, err
}

func listJournal(c *call) (journalPage, error) {
	entries, end, err := c.page(blackboard.Journal)
	return journalPage{entries, end}, err
}

func (c *call) page(log blackboard.Log) ([]json.RawMessage, pageEnd, error) {
	cursor, err := c.cursor("after", c.QueryParam("after"))
	if err != nil {
		return nil, pageEnd{}, err
	}
	limit, err := c.limit(maxPageLength)
	if err != nil {
		return nil, pageEnd{}, err
	}
	page, err := c.session.Read(c.ctx(), log, cursor, limit)
	return orEmpty(page.Entries), pageEnd{Next: page.Next, Last: page.Last, Epoch: page.Epoch}, err
}

func (s *Server) listSessions(c *call) (sessionList, error) {
	limit, err := c.limit(defaultListLength)
	if err != nil {
		return sessionList{}, err
	}
	var before float64
	if text := c.QueryParam("before"); text != "" {
		if before, err = strconv.ParseFloat(text, 64); err != nil || before < 0 || math.IsNaN(before) || math.IsInf(before, 0) {
			return sessionList{}, blackboard.Refuse(blackboard.CodeInvalid, "before: must be a time in Unix seconds")
		}
	}
	sessions, err := s.service.Sessions(c.ctx(), before, limit)
	return sessionList{orEmpty(sessions)}, err
}

func (s *Server) listDeadDeliveries(c *call) (deadDeliveryList, error) {
	limit, err := c.limit(defaultListLength)
	if err != nil {
		return deadDeliveryList{}, err
	}
	deliveries, err := s.service.DeadDeliveries(c.ctx(), limit)
	return deadDeliveryList{orEmpty(deliveries)}, err
}

// streamCursor prefers Last-Event-ID, since a browser reconnects with the URL that it first used.
func (c *call) streamCursor() (session.Cursor, error) {
	if id := c.Request().Header.Get("Last-Event-ID"); id != "" {
		return c.cursor("Last-Event-ID", id)
	}
	return c.cursor("after", c.QueryParam("after"))
}

func (c *call) cursor(field, after string) (session.Cursor, error) {
	seq, err := wholeNumber(field, after, 0, 0)
	return session.Cursor{After: seq, Epoch: c.QueryParam("epoch")}, err
}

func (c *call) limit(fallback int64) (int, error) {
	limit, err := wholeNumber("limit", c.QueryParam("limit"), 1, fallback)
	return int(min(limit, maxPageLength)), err
}

func wholeNumber(field, text string, least, fallback int64) (int64, error) {
	if text == "" {
		return fallback, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < least {
		return 0, blackboard.Refuse(blackboard.CodeInvalid, "%s: must be a whole number, %d or more", field, least)
	}
	return number, nil
}

// orEmpty keeps a list from being written as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
