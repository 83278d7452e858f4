package web

import (
	"math"
	"net/http"

	"github.com/taskagent/task-agent/internal/playbook"
)

const playbookPath = "/v1/playbooks/{name}"

type playbookFile playbook.Source

type playbookImport struct {
	Files []playbookFile `json:"files"`
}

type versionChoice struct {
	Version int `json:"version,omitempty"`
}

type learnRequest struct {
	IntentID string `json:"intent_id,omitempty"`
}

func (s *Server) playbookRoutes() []route {
	const get, post, ok = http.MethodGet, http.MethodPost, http.StatusOK
	return []route{
		{get, "/v1/playbooks", operator, "listPlaybooks", "List playbooks by name, or rank those in use for a request", gives(ok, s.listPlaybooks).with(
			parameter{"q", "string", "A request to rank them for, best first"},
			parameter{"status", "string", "Keep those that have a version with this status"},
			parameter{"after", "string", "Start after this name"}, limitParam)},
		{post, "/v1/playbooks", operator, "importPlaybooks", "Add playbook files as drafts, all or none", takes(ok, s.importPlaybooks)},
		{get, playbookPath, operator, "getPlaybook", "Read a playbook's file, versions and usage", gives(ok, s.getPlaybook).with(
			parameter{"version", "integer", "By default the one in use, or else the latest"})},
		{post, playbookPath + "/validate", operator, "validatePlaybook", "Replay the cases of a version, by default the latest", takes(ok, s.validatePlaybook)},
		{post, playbookPath + "/promote", operator, "promotePlaybook", "Move a version, by default the latest, to a status, by default the next", takes(ok, s.promotePlaybook)},
		{post, playbookPath + "/retire", operator, "retirePlaybook", "Take a version, by default all, out of use", takes(ok, s.retirePlaybook)},
		{http.MethodDelete, playbookPath, operator, "deletePlaybook", "Erase every version of a playbook that is not in use", gives(ok, s.deletePlaybook)},
		{get, "/v1/playbook-stats", operator, "getPlaybookStats", "Read the hit rate and the tokens saved", gives(ok, s.getPlaybookStats)},
		{post, sessionPath + "/learn", operator, "learnPlaybook", "Make a draft playbook of a completed intent, by default the newest", takes(ok, s.learnPlaybook)},
	}
}

func (s *Server) listPlaybooks(c *call) (playbook.PlaybookList, error) {
	limit, err := c.limit(defaultListLength)
	if err != nil {
		return playbook.PlaybookList{}, err
	}
	list, err := s.service.Playbooks().List(c.ctx(), playbook.Filter{
		Query: c.QueryParam("q"), Status: playbook.Status(c.QueryParam("status")), After: c.QueryParam("after"), Limit: limit,
	})
	return list, s.service.Refusal(err)
}

func (s *Server) importPlaybooks(c *call, request playbookImport) (playbook.PlaybookList, error) {
	sources := make([]playbook.Source, len(request.Files))
	for i, file := range request.Files {
		sources[i] = playbook.Source(file)
	}
	added, err := s.service.Playbooks().Import(c.ctx(), sources)
	return playbook.PlaybookList{Playbooks: added}, s.service.Refusal(err)
}

func (s *Server) getPlaybook(c *call) (playbook.PlaybookDetail, error) {
	version, err := wholeNumber("version", c.QueryParam("version"), 0, 0)
	if err != nil {
		return playbook.PlaybookDetail{}, err
	}
	detail, err := s.service.Playbooks().Get(c.ctx(), c.param("name"), int(min(version, math.MaxInt32)))
	return detail, s.service.Refusal(err)
}

func (s *Server) validatePlaybook(c *call, choice versionChoice) (playbook.Validation, error) {
	result, err := s.service.Playbooks().Validate(c.ctx(), c.param("name"), choice.Version)
	return result, s.service.Refusal(err)
}

func (s *Server) promotePlaybook(c *call, promotion playbook.Promotion) (playbook.PlaybookSummary, error) {
	promoted, err := s.service.Playbooks().Promote(c.ctx(), c.param("name"), promotion)
	return promoted, s.service.Refusal(err)
}

func (s *Server) retirePlaybook(c *call, choice versionChoice) (playbook.PlaybookSummary, error) {
	retired, err := s.service.Playbooks().Retire(c.ctx(), c.param("name"), choice.Version)
	return retired, s.service.Refusal(err)
}

func (s *Server) deletePlaybook(c *call) (struct{}, error) {
	return struct{}{}, s.service.Refusal(s.service.Playbooks().Delete(c.ctx(), c.param("name")))
}

func (s *Server) getPlaybookStats(c *call) (playbook.PlaybookStats, error) {
	stats, err := s.service.Playbooks().Stats(c.ctx())
	return stats, s.service.Refusal(err)
}

func (s *Server) learnPlaybook(c *call, request learnRequest) (playbook.PlaybookSummary, error) {
	return s.service.Learn(c.ctx(), c.sessionID, request.IntentID)
}
