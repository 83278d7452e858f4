package retrieval

import "math"

// Direction is the unit vector along the mean of the directions of vectors, or nil if they have none.
func Direction(vectors ...[]float32) []float32 {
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
func similarities(directions [][]float32, query []float32) []float32 {
	scores := make([]float32, len(directions))
	for i, vector := range directions {
		if len(vector) == len(query) {
			scores[i] = dot(vector, query)
		}
	}
	return scores
}
