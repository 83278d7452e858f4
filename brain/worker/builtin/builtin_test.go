package builtin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/taskagent/task-agent/brain/worker"
)

// expect runs a tool and looks for want in its result as JSON, or in its error.
func expect(t *testing.T, tool worker.Tool, args any, want string) {
	t.Helper()
	encoded, _ := json.Marshal(args)
	result, err := tool.Run(t.Context(), encoded)
	got, _ := json.Marshal(result)
	if err != nil {
		got = []byte("error: " + err.Error())
	}
	if !strings.Contains(string(got), want) {
		t.Errorf("%s %.200s gave %.300s, want %s", tool.Name, encoded, got, want)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestFilesStayInTheWorkFolder(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "work")
	tools := Files(dir)
	list, read, write := tools[0], tools[1], tools[2]
	expect(t, write, writeArgs{"notes/a.md", "one"}, `"bytes":3`)
	secret := filepath.Join(outside, "secret.txt")
	must(t, os.WriteFile(secret, []byte("secret"), 0o600), os.Symlink(outside, filepath.Join(dir, "link")),
		os.WriteFile(filepath.Join(dir, ".env"), nil, 0o600), os.WriteFile(filepath.Join(dir, "b.txt"), []byte("\xff\xfeh\x00\r\x00\n\x00"), 0o600))
	expect(t, list, listArgs{}, `{"files":["b.txt","link","notes/","notes/a.md"]}`)
	expect(t, read, readArgs{Path: filepath.Join(dir, "notes/a.md")}, `{"content":"one"}`)
	expect(t, read, readArgs{Path: "b.txt"}, `{"content":"h\n"}`)
	expect(t, read, readArgs{Path: "notes/a.md", Offset: 3}, "leave offset out")
	expect(t, read, readArgs{Path: "c.txt"}, "call list_files")
	for _, path := range []string{"../secret.txt", secret, "link/secret.txt", "link", "notes", ".env", ""} {
		expect(t, read, readArgs{Path: path}, "error: ")
		expect(t, write, writeArgs{path, "changed"}, "error: ")
	}
	if got, _ := os.ReadFile(secret); string(got) != "secret" {
		t.Errorf("the file outside holds %q", got)
	}
	expect(t, write, writeArgs{"b.txt", "two"}, `"bytes":3`)
	if info, err := os.Stat(filepath.Join(dir, "b.txt")); err != nil || info.Mode() != 0o600 {
		t.Errorf("a private file became %v, %v", info, err)
	}
	write.Run = write.Check
	expect(t, write, writeArgs{"b.txt", "two"}, `"bytes":3`)
	expect(t, write, writeArgs{"b.txt", "other"}, "later edit")
	expect(t, write, writeArgs{"new/c.txt", "two"}, "null")
}

func TestKeysAndHooksAreOutOfReach(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	must(t, os.MkdirAll(".git/hooks", 0o700), os.WriteFile(".env", []byte("KEY=1"), 0o600), os.Symlink(".env", "notes.txt"), os.Symlink(".git", "repo"))
	for _, tools := range [][]worker.Tool{Files(dir), Files(".")} {
		for _, path := range []string{"notes.txt", ".ENV.local", "app/.env", ".git/config", "repo/hooks/new/pre-commit", ".ssh/id_ed25519"} {
			expect(t, tools[1], readArgs{Path: path}, "denied")
			expect(t, tools[2], writeArgs{path, "changed"}, "denied")
		}
		expect(t, tools[2], writeArgs{".gitignore", "a"}, `"bytes":1`)
	}
}

func TestAPartOfAFileIsNotItsContent(t *testing.T) {
	tools := Files(t.TempDir())
	expect(t, tools[2], writeArgs{"long.txt", strings.Repeat("a", 60_000)}, "bytes")
	expect(t, tools[1], readArgs{Path: "long.txt"}, `,"part":"aaa`)
}

func TestPagesJoinToTheText(t *testing.T) {
	text, joined := strings.Repeat("汉字 \"quoted\"\n\x01", 20_000), ""
	for offset := uint(0); ; {
		part, err := pageOf(t.Context(), text, offset)
		must(t, err)
		if joined, offset = joined+part.Content, part.NextOffset; offset == 0 {
			break
		}
	}
	if joined != text {
		t.Errorf("%d bytes came back as %d", len(text), len(joined))
	}
}

func TestCalculate(t *testing.T) {
	for expression, want := range map[string]string{
		"(123 + 456) × 789 ÷ 12": ":38069.25}", "0.1 + 0.2": ":0.3}", "2^64": ":18446744073709551616}", "-2^2": ":-4}",
		"1/3": ":0.3333333333333333}", "round(2.675, 2)": ":2.68}", "sqrt(16) + abs(-1) + max(1, 2, 3)": ":8}", "2 ** -2": ":0.25}",
		"floor(-1.5) * ceil(1.2)": ":-4}", "7.5 % 2": ":1.5}", "9223372036854775807 + 1": ":9223372036854775808}",
		"1/0": "by zero", "9^9^9": "too large", "sqrt(-1)": "not a real", "1 +": "bad_arguments", "now()": "only numbers",
		"1..9": "only numbers", "1,000": "bad_arguments",
	} {
		expect(t, Calculate(), calculateArgs{expression}, want)
	}
}

func FuzzCalculate(f *testing.F) {
	f.Add("round((12.5 + 3) * 2^3 / 7 % 4, 2) - min(1e300, 0^0)")
	f.Fuzz(func(t *testing.T, expression string) {
		if result, err := calculate(t.Context(), calculateArgs{expression}); err == nil && !json.Valid([]byte(result.Value)) {
			t.Errorf("%q gave %q", expression, result.Value)
		}
	})
}

// This asks the check alone, and dials nothing.
func TestOnlyPublicAddressesPass(t *testing.T) {
	for host, public := range map[string]bool{
		"93.184.216.34": true, "[2606:4700::1]": true, "127.0.0.1": false, "0.0.0.0": false, "10.1.2.3": false, "172.16.0.1": false,
		"192.168.1.1": false, "169.254.0.1": false, "100.64.0.1": false, "[::1]": false, "[::ffff:10.0.0.1]": false, "[fd00::1]": false, "[fe80::1]": false,
	} {
		network := "tcp4"
		if host[0] == '[' {
			network = "tcp6"
		}
		if err := publicOnly(network, host+":8443", nil); (err == nil) != public {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestWebExtract(t *testing.T) {
	private := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the private server was reached") }))
	defer private.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			w.Header().Set("Content-Type", "text/html; charset=gbk")
			_, _ = io.WriteString(w, "<head><script>hidden()</script></head><p>\xc4\xe3\xba\xc3 <b>world</b></p>")
		case "/moved":
			http.Redirect(w, r, private.URL, http.StatusFound)
		case "/huge":
			_, _ = io.WriteString(w, strings.Repeat("a", maxPageBytes+1))
		default:
			http.NotFound(w, r)
		}
	}))
	defer site.Close()
	expect(t, WebExtract(), extractArgs{URL: private.URL}, "denied")
	tool := webExtract(func(network, address string, conn syscall.RawConn) error {
		if address == site.Listener.Addr().String() {
			return nil
		}
		return publicOnly(network, address, conn)
	})
	for path, want := range map[string]string{"/": `{"content":"你好 world`, "/moved": "denied", "/huge": "larger than", "/none": "404"} {
		expect(t, tool, extractArgs{URL: site.URL + path}, want)
	}
	expect(t, tool, extractArgs{URL: "file:///" + t.TempDir()}, "bad_arguments")
}

func TestWebSearch(t *testing.T) {
	tavily := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var args searchArgs
		if json.NewDecoder(r.Body).Decode(&args) != nil || r.Header.Get("Authorization") != "Bearer key" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = fmt.Fprintf(w, `{"results":[{"title":%q,"url":"u","content":"c","score":1}]}`, args.Query)
	}))
	defer tavily.Close()
	expect(t, WebSearch("key", tavily.URL), searchArgs{"go"}, `{"results":[{"title":"go","url":"u","content":"c"}]}`)
	expect(t, WebSearch("wrong", tavily.URL), searchArgs{"go"}, "401")
}

func TestPython(t *testing.T) {
	python := Python{Program: "python3", Dir: t.TempDir(), MemoryBytes: 256 << 20}
	tool, err := python.Tool()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)
	t.Setenv("TASK_AGENT_API_KEY", "secret")
	for code, want := range map[string]string{
		"import json, ssl; open('a', 'w').write('你好'); print(open('a').read())": `{"output":"你好\n"}`,
		"import os; print('TASK_AGENT_API_KEY' in os.environ)":                  "False",
		"print('x' * 10**6); print('end')":                                      `{"end_of_output":"xxx`,
		"1/0":                                                                   "ZeroDivisionError",
	} {
		expect(t, tool, pythonArgs{code}, want)
	}
	const landlock = "import ctypes, sys; sys.exit(sys.platform != 'linux' or ctypes.CDLL(None).syscall(444, None, 0, 1) < 4)"
	if exec.CommandContext(t.Context(), "python3", "-c", landlock).Run() == nil {
		outside, server := filepath.Join(t.TempDir(), "secret"), httptest.NewServer(http.NotFoundHandler())
		defer server.Close()
		must(t, os.WriteFile(outside, nil, 0o600))
		expect(t, tool, pythonArgs{fmt.Sprintf("open(%q)", outside)}, "PermissionError")
		expect(t, tool, pythonArgs{fmt.Sprintf("import urllib.request; urllib.request.urlopen(%q)", server.URL)}, "Permission denied")
		expect(t, tool, pythonArgs{"import socket; socket.socket(type=socket.SOCK_DGRAM)"}, "PermissionError")
		expect(t, tool, pythonArgs{"import socket; socket.socket(socket.AF_UNIX)"}, "PermissionError")
		expect(t, tool, pythonArgs{"import asyncio; print(asyncio.run(asyncio.sleep(0, 'awake')))"}, "awake")
		expect(t, tool, pythonArgs{"bytearray(512 << 20)"}, "MemoryError")
	}
	python.Timeout = 100 * time.Millisecond
	tool, _ = python.Tool()
	expect(t, tool, pythonArgs{"import time; time.sleep(600)"}, "timeout")

	service := filepath.Join(python.Dir, "service")
	must(t, os.Mkdir(service, 0o700), os.WriteFile(filepath.Join(service, ".env"), nil, 0o600))
	t.Chdir(service)
	expect(t, tool, pythonArgs{"pass"}, "holds a .env")
}
