package retrieval

import (
	"math"
	"slices"
)

// partScale turns a unit vector's values into signed bytes, which moves a cosine by about 0.002.
const partScale = 127

// Meaning is where a document's parts, such as its examples, lie among embeddings.
type Meaning struct {
	Mean []float32 `json:"mean"`
	// Parts hold a byte for each dimension, since a document has many.
	Parts [][]byte `json:"parts"`
}

// MeaningOf sums up the embeddings of a document's parts.
func MeaningOf(vectors ...[]float32) *Meaning {
	m := &Meaning{Mean: direction(vectors...)}
	for _, vector := range vectors {
		part := make([]byte, len(vector))
		for i, value := range direction(vector) {
			part[i] = byte(int8(math.Round(float64(value) * partScale)))
		}
		m.Parts = append(m.Parts, part)
	}
	return m
}

// nearest is the cosine of a unit vector with the part that is most like it, or else zero.
func (m *Meaning) nearest(query []float32) (best float32) {
	for _, part := range m.Parts {
		var sum float32
		for i := range min(len(part), len(query)) {
			sum += float32(int8(part[i])) * query[i]
		}
		best = max(best, sum/partScale)
	}
	return best
}

// packMeans copies the means side by side. A search reads them all, and is far slower if they lie scattered.
func packMeans(meanings []*Meaning) [][]float32 {
	means := make([][]float32, len(meanings))
	for i, meaning := range meanings {
		if meaning != nil {
			means[i] = meaning.Mean
		}
	}
	packed := slices.Concat(means...)
	for i, mean := range means {
		means[i], packed = packed[:len(mean)], packed[len(mean):]
	}
	return means
}

// byMeaning finds documents by their means, and ranks those few by their nearest parts as well.
func (x *Index[T]) byMeaning(query []float32, limit int, filter func(T) bool) []Hit[int] {
	hits := x.best(similarities(x.means, query), limit, filter)
	for i, hit := range hits {
		hits[i].Score += float64(x.meanings[hit.Value].nearest(query))
	}
	slices.SortStableFunc(hits, bestFirst)
	return hits
}

// direction is the unit vector along the mean of the directions of vectors, or nil if they have none.
func direction(vectors ...[]float32) []float32 {
	if len(vectors) == 0 {
		return nil
	}
	sum := make([]float32, len(vectors[0]))
	for _, vector := range vectors {
		if length := magnitude(vector); length > 0 && len(vector) == len(sum) {
			for i, value := range vector {
				sum[i] += value / length
			}
		}
	}
	length := magnitude(sum)
	if length == 0 {
		return nil
	}
	for i := range sum {
		sum[i] /= length
	}
	return sum
}

func magnitude(vector []float32) float32 { return float32(math.Sqrt(float64(dot(vector, vector)))) }

// dot keeps four sums, so that an addition need not wait for the one before it.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0 += a[0] * b[0]
		s1 += a[1] * b[1]
		s2 += a[2] * b[2]
		s3 += a[3] * b[3]
	}
	for i := range a {
		s0 += a[i] * b[i]
	}
	return s0 + s1 + s2 + s3
}

// similarities gives zero to a vector of another size, which another model made.
func similarities(means [][]float32, query []float32) []float32 {
	scores := make([]float32, len(means))
	for i, mean := range means {
		if len(mean) == len(query) {
			scores[i] = dot(mean, query)
		}
	}
	return scores
}
