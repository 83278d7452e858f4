package main

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/internal/config"
)

func TestTheDocumentedDefaultsAreThoseOfTheService(t *testing.T) {
	cfg, err := config.Read(nil, filepath.Join(t.TempDir(), ".env"))
	if err != nil {
		t.Fatal(err)
	}
	options, err := serviceOptions(cfg, nil)
	if got, want := options.Settings(), (session.Options{}).Settings(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}
