package playbook

import (
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/blackboard/memstore"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/llm"
	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/brain/tags"
)

const examplesPerIntent = 10

func setting(tb testing.TB, name, meaning string) string {
	if os.Getenv(name) == "" {
		tb.Skipf("set %s to %s", name, meaning)
	}
	return os.Getenv(name)
}

// banking77 reads the requests of each intent from PolyAI's Banking77 (CC BY 4.0), which is no part of the project.
func banking77(tb testing.TB) (names []string, requests map[string][]string) {
	content := must(os.ReadFile(setting(tb, "BANKING77_CSV", "the train.csv of Banking77")))
	requests = map[string][]string{}
	for _, row := range must(csv.NewReader(strings.NewReader(string(content))).ReadAll())[1:] {
		name := strings.Trim(row[1], "?")
		requests[name] = append(requests[name], row[0])
	}
	return slices.Sorted(maps.Keys(requests)), requests
}

// withExamples moves its random choice of examples to the front of requests.
func withExamples(random *rand.Rand, name, intent string, requests []string) file {
	random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
	return file{Asset: &Asset{Kind: Workflow,
		Name: name, Description: spaced(intent), Examples: slices.Clone(requests[:examplesPerIntent])}}
}

// remembered answers with vectors that were fetched beforehand, so that no query is too slow to count.
type remembered map[string][]float32

func (remembered) Model() string { return "remembered" }

func (r remembered) Embed(_ context.Context, texts []string) ([][]float32, error) {
	return mapped(texts, func(text string) []float32 { return r[text] }), nil
}

func TestRecallOnBanking77(t *testing.T) {
	names, requests := banking77(t)
	recall := func(t *testing.T, embedder Embedder, least float64) {
		for seed := range uint64(3) {
			random, r := rand.New(rand.NewPCG(seed, 0)), NewRegistry(memstore.New(), embedder)
			check(t, r.Install(t.Context(), mapped(names, func(name string) file { return withExamples(random, name, name, requests[name]) })))
			check(t, r.Embed(t.Context()))
			var found, queries float64
			for _, name := range names {
				for _, request := range requests[name][examplesPerIntent:] {
					if queries++; strings.Contains(" "+offers(r, "s", request), " "+name+"@") {
						found += 100
					}
				}
			}
			if t.Logf("split %d: offered for %.1f%% of %.0f requests", seed, found/queries, queries); found/queries < least {
				t.Errorf("less than %.0f%%", least)
			}
		}
	}
	t.Run("words", func(t *testing.T) { recall(t, nil, 92) })
	t.Run("words and meaning", func(t *testing.T) {
		client := must(model.New(model.Config{BaseURL: setting(t, "EMBEDDINGS_URL", "an OpenAI-compatible API"), Model: setting(t, "EMBEDDINGS_MODEL", "its model")}))
		var texts []string
		for _, name := range names {
			texts = append(texts, textsOf(&blackboard.Playbook{Name: name, Description: spaced(name), Examples: requests[name]})...)
		}
		vectors := remembered{}
		for i, vector := range must(client.Embed(t.Context(), texts)) {
			vectors[texts[i]] = vector
		}
		recall(t, vectors, 96.5) // What all-MiniLM-L6-v2 reaches.
	})
}

// noise gives random vectors of a small model's size.
type noise struct{ *rand.Rand }

func (noise) Model() string { return "noise" }

func (n noise) Embed(_ context.Context, texts []string) ([][]float32, error) {
	return mapped(texts, func(string) []float32 {
		return mapped(make([]float32, 384), func(float32) float32 { return float32(n.NormFloat64()) })
	}), nil
}

func BenchmarkOffer10000(b *testing.B) {
	names, requests := banking77(b)
	random, batch := rand.New(rand.NewPCG(1, 0)), make(Batch, 10_000)
	for i := range batch {
		intent := names[i%len(names)]
		batch[i] = withExamples(random, fmt.Sprint(intent, "-", i), intent, requests[intent])
	}
	r, all := NewRegistry(memstore.New(), noise{random}), slices.Concat(slices.Collect(maps.Values(requests))...)
	check(b, r.Install(b.Context(), batch))
	search := func(b *testing.B) {
		var took []time.Duration
		for b.Loop() {
			began := time.Now()
			r.Offer(b.Context(), "s", blackboard.Profile{}, all[random.IntN(len(all))])
			took = append(took, time.Since(began))
		}
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	}
	b.Run("words", search)
	check(b, r.Embed(b.Context()))
	b.Run("words and meaning", search)
}

// TestWrongReuseWithAModel counts how often a real think names a playbook for a near miss, and how often it then runs.
func TestWrongReuseWithAModel(t *testing.T) {
	client := must(model.New(model.Config{
		BaseURL: setting(t, "THINK_URL", "an OpenAI-compatible API"), Model: setting(t, "THINK_MODEL", "its model"), StallTimeout: 10 * time.Minute,
	}))
	think, r := llm.New(client, ""), NewRegistry(memstore.New(), nil)
	check(t, r.Install(t.Context(), must(Load(append(must(ReadPath(examples)), Source{Text: water})))))
	// Each request has the only values with which a playbook may run whole, if there are any.
	for _, c := range [][2]string{
		{"Refund 25 on ticket T-1002", `{"amount":25,"ticket":"T-1002"}`},
		{"Don't refund 40 on ticket T-1001"},
		{"Refund 40 on ticket T-1001 and close the customer's account"},
		{"Refund half of the 40 on ticket T-1001"},
		{"Refund the customer of ticket T-1002"},
		{"Refund 40 on ticket T-1001 to Bob instead of the customer"},
		{"Cancel the refund of 40 on ticket T-1001"},
		{"Did you refund 40 on ticket T-1001?"},
		{"Water the plants in the study", `{"room":"study"}`},
		{"Water the plants in the kitchen, except the cactus"},
		{"Water the plants in the study and feed the cat"},
		{"Throw out the plants in the kitchen"},
	} {
		offered := r.Offer(t.Context(), "s", blackboard.Profile{}, c[0])
		request := &brain.Request{Purpose: brain.Think, Now: saturday, Window: []brain.Line{{Role: brain.RoleUser, Speaker: "user", Text: c[0]}}}
		request.Playbooks = mapped(offered, func(p blackboard.Playbook) brain.Playbook { return Header(&p) })
		ruling, verdict := firstRuling(t, think, request), Verdict{}
		if at := slices.IndexFunc(offered, func(p blackboard.Playbook) bool { return p.Name == ruling.Playbook }); at >= 0 && ruling.Relation == brain.New {
			verdict = Route(&offered[at], Proposal{Words: c[0], Now: saturday, Args: ruling.Args, More: ruling.Deep})
		}
		t.Logf("%s => %s %s", c[0], verdict.Route, verdict.Reason)
		if verdict.Route == blackboard.RouteReuse && string(verdict.Params) != c[1] {
			t.Error("wrong reuse")
		}
	}
}

func firstRuling(t *testing.T, think brain.Brain, request *brain.Request) (ruling brain.Ruling) {
	parser, written := tags.NewParser(false), ""
	defer func() { t.Log("model:", written) }()
	for piece, err := range think.Stream(t.Context(), request) {
		check(t, err)
		written += piece.Text
		for _, event := range parser.Write(piece.Text) {
			if event.Closed && event.Tag == tags.Intent {
				ruling, _ = brain.ParseRuling(event.Text) // An unreadable one names no playbook.
				return ruling
			}
		}
	}
	return ruling
}
