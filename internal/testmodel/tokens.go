package testmodel

import (
	"hash/crc32"
	"math"
	"regexp"
	"strings"
)

var (
	tokenPattern = regexp.MustCompile(`(?s) ?[A-Za-z0-9]{1,8}|.`)
	wordPattern  = regexp.MustCompile(`\p{Han}|[\p{Latin}\d]+`)
)

// Tokenize splits text roughly as a model would, so that tags fall across tokens.
func Tokenize(text string) []string { return tokenPattern.FindAllString(text, -1) }

// tokenCompleting finds the token in which text first ends, or -1.
func tokenCompleting(tokens []string, text string) int {
	start := strings.Index(strings.Join(tokens, ""), text)
	if start < 0 {
		return -1
	}
	left := start + len(text)
	for i, token := range tokens {
		if left -= len(token); left <= 0 {
			return i
		}
	}
	return -1
}

// WordVector is a unit vector of a text's hashed words, so texts that share words lie close together.
func WordVector(text string) []float32 {
	vector := make([]float32, 256)
	for _, word := range wordPattern.FindAllString(strings.ToLower(text), -1) {
		vector[crc32.ChecksumIEEE([]byte(word))%uint32(len(vector))]++
	}
	var squares float64
	for _, x := range vector {
		squares += float64(x * x)
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(max(squares, 1)))
	}
	return vector
}
