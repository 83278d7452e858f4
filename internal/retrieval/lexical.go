package retrieval

import "math"

// BM25's parameters. Saturation is slower than usual, since a word that many of a document's examples share says more.
const (
	saturation     = 3.0
	lengthDiscount = 0.75
	fragmentWeight = 0.3
)

// A posting holds a term's finished share of one document's score, so that a search only adds.
type posting struct {
	document int32
	weight   float32
}

type lexicalIndex struct {
	terms     map[term]int
	postings  [][]posting
	documents int
}

func newLexicalIndex(texts []string) lexicalIndex {
	index := lexicalIndex{terms: map[term]int{}, documents: len(texts)}
	termsByWord := map[string][]int{}
	lengths := make([]float64, len(texts))
	total := 0.0
	for document, text := range texts {
		for _, word := range words(text) {
			if termsByWord[word] == nil {
				termsByWord[word] = index.intern(termsOf(word))
			}
			for _, id := range termsByWord[word] {
				index.count(id, int32(document))
			}
			lengths[document]++
			total++
		}
	}
	documents := float64(len(texts))
	for t, id := range index.terms {
		list := index.postings[id]
		rarity := math.Log(1 + (documents-float64(len(list))+0.5)/(float64(len(list))+0.5))
		if t.fragment {
			rarity *= fragmentWeight
		}
		for i, p := range list {
			count := float64(p.weight)
			damping := saturation * (1 - lengthDiscount + lengthDiscount*lengths[p.document]*documents/total)
			list[i].weight = float32(rarity * count * (saturation + 1) / (count + damping))
		}
	}
	return index
}

func (x *lexicalIndex) intern(terms []term) []int {
	ids := make([]int, len(terms))
	for i, t := range terms {
		id, known := x.terms[t]
		if !known {
			id = len(x.postings)
			x.terms[t] = id
			x.postings = append(x.postings, nil)
		}
		ids[i] = id
	}
	return ids
}

func (x *lexicalIndex) count(id int, document int32) {
	if list := x.postings[id]; len(list) > 0 && list[len(list)-1].document == document {
		list[len(list)-1].weight++
		return
	}
	x.postings[id] = append(x.postings[id], posting{document, 1})
}

func (x *lexicalIndex) scores(query string) []float32 {
	scores := make([]float32, x.documents)
	seen := map[int]bool{}
	for _, word := range words(query) {
		for _, t := range termsOf(word) {
			id, known := x.terms[t]
			if !known || seen[id] {
				continue
			}
			seen[id] = true
			for _, p := range x.postings[id] {
				scores[p.document] += p.weight
			}
		}
	}
	return scores
}
