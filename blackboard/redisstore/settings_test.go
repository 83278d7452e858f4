package redisstore

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/taskagent/task-agent/blackboard/storetest"
	"github.com/taskagent/task-agent/internal/redistest"
)

func TestURLForms(t *testing.T) {
	for raw, want := range map[string]string{
		"redis://localhost":                  "[localhost:6379] : 0  false false",
		" redis://:p%40+ss@[::1]:7000/2\r\n": "[[::1]:7000] :p@+ss 2  false false",
		"rediss+cluster://u:p@a:1,b":         "[a:1 b:6379] u:p 0  true true",
		"redis+sentinel://a,b:2/main/4":      "[a:26379 b:2] : 4 main false false",
	} {
		s, err := parseURL(raw)
		must(t, err)
		got := fmt.Sprintf("%v %s:%s %d %s %t %t", s.Addrs, s.Username, s.Password, s.DB, s.MasterName, s.IsClusterMode, s.TLSConfig != nil)
		if got != want {
			t.Errorf("%q gives %s, want %s", raw, got, want)
		}
	}
}

func TestBadURLNamesTheCauseAndNoPassword(t *testing.T) {
	for raw, want := range map[string]string{
		"localhost:6379":                "write it as",
		"redis://u:SECRET/x@h":          "percent-encode",
		"redis://u:1?SECRET@h":          "percent-encode",
		"redis://u:SECRET%@h":           "%25",
		"redis://SECRET@h":              "user:password@",
		"redis://u:SECRET":              "host:port",
		"redis://u:SECRET@h:70000":      "65535",
		"redis://u:SECRET@a,b":          "redis+cluster",
		"redis://h/SECRET":              "must be a number",
		"redis://h?ca_file=SECRET":      "unknown option",
		"redis://h?prefix={SECRET}":     "prefix",
		"redis://h?timeout=5":           "duration",
		"redis+cluster://u:SECRET@h/1":  "only database 0",
		"redis+sentinel://u:SECRET@h":   "name the master",
		"rediss://u:SECRET@h?ca_file=/": "ca_file",
	} {
		if _, err := Open(raw); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gives %v, want %q", raw, err, want)
		}
	}
}

func FuzzPasswordStaysWholeAndPrivate(f *testing.F) {
	f.Add("p@/?#%&,: ")
	f.Fuzz(func(t *testing.T, password string) {
		s, err := parseURL("redis://" + url.UserPassword("u", password).String() + "@h")
		if err != nil || s.Password != password {
			t.Fatalf("the escaped password %q did not survive: %v", password, err)
		}
		s, err = parseURL("redis://u:" + password + "SECRET@h")
		if err == nil && s.Addrs[0] != "h:6379" || err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Fatalf("the raw password %q leaked: %v", password, err)
		}
	})
}

func TestTLSWithOwnAuthorityAndClientCertificate(t *testing.T) {
	server := redistest.NewTLS(t, "--tls-auth-clients", "yes")
	identity := []string{"cert_file=" + url.QueryEscape(server.CAFile), "key_file=" + url.QueryEscape(filepath.Join(server.Dir, "key.pem"))}
	store := open(t, server.URL(), identity...)
	inbox := storetest.Listen(t, store, "s")
	must(t, store.Commit(t.Context(), step("s", 1)))
	must(t, server.Restart())
	wantRecovery(t, store, inbox, "s")
	wantError(t, open(t, "rediss://"+server.Addr, identity...).Check(t.Context()), "certificate")
	wantError(t, open(t, server.URL()).Check(t.Context()), "redis")

	authority, err := os.ReadFile(server.CAFile)
	must(t, err)
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(string(authority), "\n", "\r\n"))
	must(t, err)
	path := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(path, []byte(saved), 0o600))
	must(t, open(t, "rediss://"+server.Addr, append(identity, "ca_file="+url.QueryEscape(path))...).Check(t.Context()))
}

func TestACLFaultsAreNamed(t *testing.T) {
	server := redistest.New(t)
	addUser(t, server, "resetchannels")
	store := open(t, asUser(server.URL()))
	wantError(t, store.Check(t.Context()), "SPUBLISH")
	_, err := store.Subscribe(t.Context(), "c", func([]byte) {})
	wantError(t, err, "NOPERM")
	err = open(t, "redis://agent:SECRET@"+server.Addr).Check(t.Context())
	wantError(t, err, "WRONGPASS")
	if strings.Contains(err.Error(), "SECRET") {
		t.Error(err)
	}
}

func TestPrefixesAndDatabasesAreApart(t *testing.T) {
	server := redistest.New(t)
	store := open(t, server.URL())
	storetest.Listen(t, store, "s")
	must(t, store.Commit(t.Context(), step("s", 1)))
	for _, other := range []*Store{open(t, server.URL(), "prefix=other"), open(t, server.URL()+"/1")} {
		storetest.WantSteps(t, other, "s", 0)
		must(t, storetest.Publish(t, other, "s", "unheard", 0))
	}
}

func TestRisks(t *testing.T) {
	server := redistest.New(t)
	expect := func(url string, want ...string) {
		t.Helper()
		risks, err := open(t, url).Risks(t.Context())
		must(t, err)
		if len(risks) != len(want) {
			t.Fatalf("got %q, want %q", risks, want)
		}
		for i, risk := range risks {
			if !strings.Contains(risk, want[i]) {
				t.Errorf("got %q, want %q", risk, want[i])
			}
		}
	}
	expect(server.URL(), "appendonly no")
	do(t, server, "config", "set", "appendonly", "yes", "maxmemory-policy", "allkeys-lru")
	expect(server.URL(), "everysec", "allkeys-lru")
	addUser(t, server)
	expect(asUser(server.URL()), "whether it evicts", "whether it keeps")
	addUser(t, server, "+info")
	expect(asUser(server.URL()), "when it syncs", "allkeys-lru")
	do(t, server, "config", "set", "appendfsync", "always", "maxmemory-policy", "noeviction")
	expect(server.URL())
}
