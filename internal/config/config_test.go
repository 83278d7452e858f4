package config

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func read(t *testing.T, dotenv string, environment ...string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(path, []byte(dotenv), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(environment, path)
}

func mustRead(t *testing.T, dotenv string, environment ...string) *Config {
	t.Helper()
	c, err := read(t, dotenv, environment...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTheExampleFileGivesTheDefaults(t *testing.T) {
	defaults, err := Read(nil, filepath.Join(t.TempDir(), "absent"))
	if err != nil {
		t.Fatal(err)
	}
	if !defaults.Offline() || defaults.URL != "http://127.0.0.1:8080" || defaults.StallTimeout != 30*time.Second {
		t.Errorf("defaults: %+v", defaults)
	}
	if example, err := Read(nil, "../../.env.example"); err != nil || !reflect.DeepEqual(example, defaults) {
		t.Errorf("got %+v, %v", example, err)
	}
}

func TestTheEnvironmentWinsUnlessItIsEmpty(t *testing.T) {
	c := mustRead(t, "TASK_AGENT_FAST_MODEL=file\nTASK_AGENT_DEEP_MODEL=file\nTASK_AGENT_ADDR=0.0.0.0:9\n",
		"TASK_AGENT_FAST_MODEL=environment", "TASK_AGENT_DEEP_MODEL=")
	if c.Fast.Model != "environment" || c.Deep.Model != "file" || c.URL != "http://127.0.0.1:9" {
		t.Errorf("got %+v", c)
	}
}

func TestValuesAreTakenAsWritten(t *testing.T) {
	for written, want := range map[string]string{
		`a$HOME#b${C}`:           `a$HOME#b${C}`,
		`#abc`:                   `#abc`,
		` spaced out  # comment`: `spaced out`,
		` # only a comment`:      ``,
		`"a $B # c" # comment`:   `a $B # c`,
		`'say "hi"'`:             `say "hi"`,
		`"say \"hi\""`:           `say "hi"`,
		`"C:\new\table"`:         `C:\new\table`,
		"\"one\r\n\r\n两\"":       "one\n\n两",
		`You're kind`:            `You're kind`,
	} {
		c := mustRead(t, "\ufeff# note\r\n\r\nexport TASK_AGENT_ROLE_PROMPT ="+written+"\r\nTASK_AGENT_MAX_STAGES=3")
		if c.RolePrompt != want || c.Stages != 3 {
			t.Errorf("%s: got %q and %d stages", written, c.RolePrompt, c.Stages)
		}
	}
}

func TestAnyKeySurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		key := []byte("k")
		for range random.IntN(40) {
			key = append(key, byte('!'+random.IntN('~'-'!'+1)))
		}
		values, err := parseDotenv(".env", "KEY="+string(key)+"\nNEXT=1\n")
		if err != nil || values["KEY"].text != string(key) || values["NEXT"].text != "1" {
			t.Fatalf("%s: got %v, %v", key, values, err)
		}
	}
}

func TestFaultsNameTheirPlaceAndNoValue(t *testing.T) {
	for dotenv, want := range map[string]string{
		"\n\nsk-hunter2\n":                                  ".env line 3 must be NAME=value",
		"A='x\ny'\nTASK_AGENT_API_KEY=\"hunter2\n":          "line 3: the value of TASK_AGENT_API_KEY opens a quote",
		"TASK_AGENT_API_KEY=“hunter2”":                      "line 1) must be ASCII",
		"TASK_AGENT_MODEL_BASE_URL=me:hunter2@host":         "must be a URL",
		"TASK_AGENT_MODEL_STALL_TIMEOUT=30":                 "with its unit",
		"TASK_AGENT_WINDOWS_PER_SECOND=NaN":                 "above zero",
		"TASK_AGENT_MAX_STAGES=0\nTASK_AGENT_DISPATCH=pull": "one of [claim push]",
		"TASK_AGENT_ADDR=8080":                              "host:port",
		"TASK_AGENT_ALLOWED_ORIGINS=https://a.example/app":  "no path",
		"TASK_AGENT_FAST_API_KEY=hunter2":                   "only one brain",
		"TASK_AGENT_CHAT_WEBHOOK_URL=http://h/hunter2":      "TASK_AGENT_WEBHOOK_SECRET is needed",

		"TASK_AGENT_API_KEY=hunter2\nTASK_AGENT_WORKER_KEY=hunter2": "must differ",
	} {
		_, err := read(t, dotenv)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", dotenv, err, want)
		}
	}
}

func TestAMisspeltSettingIsNamed(t *testing.T) {
	c := mustRead(t, "OTHER_PROGRAM=1\nTASK_AGENT_APIKEY=hunter2")
	if len(c.Warnings) != 1 || !strings.HasPrefix(c.Warnings[0], "TASK_AGENT_APIKEY (") {
		t.Errorf("got %q", c.Warnings)
	}
}

func TestAKeyNeverGoesToAnotherProvider(t *testing.T) {
	c := mustRead(t, `
TASK_AGENT_MODEL_API_KEY=main
TASK_AGENT_FAST_BASE_URL=http://local
TASK_AGENT_DEEP_FALLBACK_BASE_URL=http://other
TASK_AGENT_VERIFY_MODEL=judge
TASK_AGENT_VERIFY_FALLBACK_MODEL=spare`)
	deep := Purpose{Endpoint{"gpt-5.4-mini", "", "main"}, Endpoint{"gpt-5.4-mini", "http://other", ""}}
	got := []Purpose{c.Fast, c.Deep, c.Act, c.Verify}
	want := []Purpose{
		{Endpoint: Endpoint{"gpt-5.4-nano", "http://local", ""}},
		deep,
		deep,
		{Endpoint{"judge", "", "main"}, Endpoint{"spare", "", "main"}},
	}
	if !reflect.DeepEqual(got, want) || c.Offline() || c.Embeddings.Configured() {
		t.Errorf("got %+v", got)
	}
}

func FuzzDotenv(f *testing.F) {
	f.Add("export A = 'x' # y\nB=\"\\\"\n\"\n#\nC=$D#e")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseDotenv(".env", text); err != nil && !strings.HasPrefix(err.Error(), ".env line ") {
			t.Errorf("no line in %q", err)
		}
	})
}
