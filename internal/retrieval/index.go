// Package retrieval ranks documents for a query by their words, in any script, and at will by their embeddings too.
package retrieval

import (
	"cmp"
	"slices"
	"sort"
)

const (
	// fusionDepth is how many documents each ranking brings to a fusion.
	fusionDepth = 50
	// fusionDamping is far below the usual 60, since only the first few places are used.
	fusionDamping = 3
	// meaningWeight is how much more a place by meaning counts than one by words.
	meaningWeight = 2
	// maxQueryBytes bounds the cost of a search. The rest of a query is ignored.
	maxQueryBytes = 4096
)

// Document is a value and what it is found by.
type Document[T any] struct {
	Value T
	Text  string
	// Meaning is nil for a document that is found by its words alone.
	Meaning *Meaning
}

// Query asks for the best Limit documents.
type Query[T any] struct {
	Text string
	// Vector, if set, adds a ranking by meaning, which is fused with the one by words.
	Vector []float32
	Limit  int
	// Filter, if set, is applied before the limit.
	Filter func(T) bool
}

// Hit is a document that matched. Scores compare only within one search.
type Hit[T any] struct {
	Value T
	Score float64
}

// Index never changes, so it is safe for concurrent use. Build another when the documents change.
type Index[T any] struct {
	values   []T
	lexical  lexicalIndex
	meanings []*Meaning
	means    [][]float32
}

// New indexes documents.
func New[T any](documents []Document[T]) *Index[T] {
	index := &Index[T]{}
	texts := make([]string, len(documents))
	for i, document := range documents {
		texts[i] = document.Text
		index.values = append(index.values, document.Value)
		index.meanings = append(index.meanings, document.Meaning)
	}
	index.lexical, index.means = newLexicalIndex(texts), packMeans(index.meanings)
	return index
}

// Search returns the documents that match, best first. Equals keep the order that New was given.
func (x *Index[T]) Search(query Query[T]) []Hit[T] {
	if query.Limit <= 0 {
		return nil
	}
	byWords := x.lexical.scores(query.Text[:min(len(query.Text), maxQueryBytes)])
	var ranked []Hit[int]
	if meaning := direction(query.Vector); meaning == nil {
		ranked = x.best(byWords, query.Limit, query.Filter)
	} else {
		depth := max(query.Limit, fusionDepth)
		ranked = fuse(x.byMeaning(meaning, depth, query.Filter), x.best(byWords, depth, query.Filter))
	}
	hits := make([]Hit[T], min(len(ranked), query.Limit))
	for i := range hits {
		hits[i] = Hit[T]{x.values[ranked[i].Value], ranked[i].Score}
	}
	return hits
}

// Has reports whether any document has a word with this stem.
func (x *Index[T]) Has(stem string) bool {
	_, known := x.lexical.terms[term{text: stem}]
	return known
}

func (x *Index[T]) best(scores []float32, limit int, filter func(T) bool) []Hit[int] {
	var top []Hit[int]
	floor := float32(0)
	for document, score := range scores {
		if !(score > floor) || filter != nil && !filter(x.values[document]) {
			continue
		}
		at := sort.Search(len(top), func(i int) bool { return top[i].Score < float64(score) })
		top = slices.Insert(top, at, Hit[int]{document, float64(score)})
		if len(top) >= limit {
			top = top[:limit]
			floor = float32(top[limit-1].Score)
		}
	}
	return top
}

// fuse merges two rankings by reciprocal rank. Of equals, the one that was met first leads.
func fuse(byMeaning, byWords []Hit[int]) (fused []Hit[int]) {
	position := map[int]int{}
	add := func(ranking []Hit[int], weight float64) {
		for rank, hit := range ranking {
			if _, met := position[hit.Value]; !met {
				position[hit.Value] = len(fused)
				fused = append(fused, Hit[int]{Value: hit.Value})
			}
			fused[position[hit.Value]].Score += weight / float64(fusionDamping+rank+1)
		}
	}
	add(byMeaning, meaningWeight)
	add(byWords, 1)
	slices.SortStableFunc(fused, bestFirst)
	return fused
}

func bestFirst(a, b Hit[int]) int { return cmp.Compare(b.Score, a.Score) }

// Values drops the scores of hits.
func Values[T any](hits []Hit[T]) []T {
	values := make([]T, len(hits))
	for i, hit := range hits {
		values[i] = hit.Value
	}
	return values
}
