package retrieval

import (
	"cmp"
	"encoding/csv"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const examplesPerIntent = 10

// banking77 reads the requests of each intent from PolyAI's Banking77 (CC BY 4.0), which is no part of the project.
func banking77(tb testing.TB) [][]string {
	tb.Helper()
	path := os.Getenv("BANKING77_CSV")
	if path == "" {
		tb.Skip("set BANKING77_CSV to the train.csv of Banking77")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(content))).ReadAll()
	if err != nil {
		tb.Fatal(err)
	}
	byIntent := map[string][]string{}
	for _, row := range rows[1:] {
		byIntent[row[1]] = append(byIntent[row[1]], row[0])
	}
	var intents [][]string
	for _, name := range slices.Sorted(maps.Keys(byIntent)) {
		intents = append(intents, byIntent[name])
	}
	return intents
}

func withExamples(random *rand.Rand, intent int, requests []string) Document[int] {
	random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
	return Document[int]{Value: intent, Text: strings.Join(requests[:examplesPerIntent], "\n")}
}

// plainBM25 is the baseline: lower-case words, k1 = 1.2, b = 0.75. It returns the best five.
func plainBM25(documents []Document[int]) func(string) []int {
	word := regexp.MustCompile(`\w+`)
	counts, lengths, total := map[string]map[int]float64{}, map[int]float64{}, 0.0
	for i, document := range documents {
		for _, w := range word.FindAllString(strings.ToLower(document.Text), -1) {
			if counts[w] == nil {
				counts[w] = map[int]float64{}
			}
			counts[w][i]++
			lengths[i]++
			total++
		}
	}
	n := float64(len(documents))
	return func(query string) []int {
		scores := map[int]float64{}
		for _, w := range word.FindAllString(strings.ToLower(query), -1) {
			holders := float64(len(counts[w]))
			for i, count := range counts[w] {
				scores[i] += math.Log(1+(n-holders+0.5)/(holders+0.5)) * count * 2.2 / (count + 1.2*(0.25+0.75*lengths[i]*n/total))
			}
		}
		ranked := slices.SortedFunc(maps.Keys(scores), func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
		return ranked[:min(5, len(ranked))]
	}
}

func TestRecallBeatsPlainBM25(t *testing.T) {
	intents := banking77(t)
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		var documents []Document[int]
		for intent, requests := range intents {
			documents = append(documents, withExamples(random, intent, requests))
		}
		index, baseline := New(documents), plainBM25(documents)
		var ours, plain, queries float64
		for intent, requests := range intents {
			for _, request := range requests[examplesPerIntent:] {
				queries++
				if slices.Contains(Values(index.Search(Query[int]{Text: request, Limit: 5})), intent) {
					ours += 100
				}
				if slices.Contains(baseline(request), intent) {
					plain += 100
				}
			}
		}
		t.Logf("split %d: in the top five for %.1f%%, with plain BM25 for %.1f%%", seed, ours/queries, plain/queries)
		if ours < plain+queries {
			t.Error("less than a point better")
		}
	}
}

func BenchmarkSearch10000(b *testing.B) {
	intents, random := banking77(b), rand.New(rand.NewPCG(1, 0))
	documents := make([]Document[int], 10_000)
	for i := range documents {
		documents[i] = withExamples(random, i, intents[i%len(intents)])
		vector := make([]float32, 384)
		for j := range vector {
			vector[j] = float32(random.NormFloat64())
		}
		documents[i].Meaning = MeaningOf(vector)
	}
	index, requests := New(documents), slices.Concat(intents...)
	b.Run("build", func(b *testing.B) {
		for b.Loop() {
			New(documents)
		}
	})
	for name, vector := range map[string][]float32{"words": nil, "words and vectors": documents[0].Meaning.Mean} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				index.Search(Query[int]{Text: requests[random.IntN(len(requests))], Vector: vector, Limit: 5})
			}
		})
	}
}
