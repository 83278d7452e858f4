package web

import (
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/taskagent/task-agent/brain/session"
)

// readyTimeout lets a probe hear "not ready" from a node whose store hangs.
const readyTimeout = 3 * time.Second

type info struct {
	Version string `json:"version"`
	session.Info
	// Auth is true if calls need a key or a token.
	Auth bool `json:"auth"`
}

func (s *Server) getInfo(*call) (info, error) {
	return info{Version: s.options.Version, Info: s.service.Info(), Auth: !s.keys.open}, nil
}

func checkLive(*call) (done, error) { return finish(nil) }

func (s *Server) checkReady(c *call) (done, error) {
	if s.draining.Err() != nil {
		return done{}, unavailable("this node is shutting down")
	}
	ctx, release := context.WithTimeout(c.ctx(), readyTimeout)
	defer release()
	return finish(s.service.Ready(ctx))
}

func (s *Server) getOpenAPI(c *call) error {
	document, err := s.openAPI()
	if err != nil {
		return err
	}
	return c.Blob(http.StatusOK, mediaJSON, document)
}

// delegates makes an endpoint of a handler, which is not found if it is nil.
func delegates(media string, handler http.Handler) endpoint {
	return writes[string](http.StatusOK, media, func(c *call) error {
		if handler == nil {
			return echo.ErrNotFound
		}
		handler.ServeHTTP(c.Response(), c.Request())
		return nil
	})
}
