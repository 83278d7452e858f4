package console_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/taskagent/task-agent/web/console"
)

func get(t *testing.T, path, etag string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
	request.Header.Set("If-None-Match", etag)
	reply := httptest.NewRecorder()
	console.Handler().ServeHTTP(reply, request)
	return reply
}

func TestPageAndAllThatItNamesAreEmbedded(t *testing.T) {
	page := get(t, "/", "")
	if policy := page.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
		t.Errorf("policy is %q", policy)
	}
	links := regexp.MustCompile(`(?:src|href)="([^"]+)"`).FindAllStringSubmatch(page.Body.String(), -1)
	if len(links) == 0 {
		t.Fatalf("the page names no files: %s", page.Body)
	}
	for _, link := range links {
		path := "/" + link[1]
		file := get(t, path, "")
		if file.Code != http.StatusOK || file.Body.Len() == 0 {
			t.Errorf("%s gave %d and %d bytes", path, file.Code, file.Body.Len())
		}
		if again := get(t, path, file.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("revalidating %s gave %d", path, again.Code)
		}
	}
}

func TestOtherPathsAreNotFound(t *testing.T) {
	for _, path := range []string{"/assets/", "/assets/missing.js", "/src/main.tsx"} {
		if reply := get(t, path, ""); reply.Code != http.StatusNotFound {
			t.Errorf("%s gave %d", path, reply.Code)
		}
	}
}
