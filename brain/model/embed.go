package model

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/taskagent/task-agent/brain"
)

const (
	embedPurpose brain.Purpose = "embed"
	// embedBatch is the most texts that every common server takes at once.
	embedBatch        = 32
	largestEmbeddings = 32 << 20
)

// Embed returns a vector for each text, in order. Only a fallback with the same model name takes over,
// since the vectors of two models cannot be compared.
func (c *Client) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	endpoints := slices.DeleteFunc(slices.Clone(c.endpoints), func(e *endpoint) bool { return e.model != c.Model() })
	vectors := make([][]float32, 0, len(texts))
	for batch := range slices.Chunk(texts, embedBatch) {
		err := c.firstToAnswer(ctx, endpoints, func(e *endpoint) *failure {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			watch := startWatchdog(e.stall, cancel)
			defer watch.stop()
			more, failed := e.embed(ctx, batch)
			if failed != nil {
				return watch.explain(failed)
			}
			vectors = append(vectors, more...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return vectors, nil
}

func (e *endpoint) embed(ctx context.Context, texts []string) ([][]float32, *failure) {
	body, _ := json.Marshal(map[string]any{"model": e.model, "input": texts}) // Strings always encode.
	response, failed := e.post(ctx, "embeddings", embedPurpose, body)
	if failed != nil {
		return nil, failed
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, largestEmbeddings))
	if err != nil {
		return nil, unreachable(err)
	}
	var reply struct {
		Error any
		Data  []struct {
			Index     int
			Embedding []float32
		}
	}
	err = json.Unmarshal(body, &reply)
	if reply.Error != nil {
		return nil, refusal(0, nil, string(body))
	}
	vectors := make([][]float32, len(texts))
	for _, item := range reply.Data {
		if item.Index >= 0 && item.Index < len(vectors) {
			vectors[item.Index] = item.Embedding
		}
	}
	if err != nil || slices.ContainsFunc(vectors, func(v []float32) bool { return len(v) == 0 || len(v) != len(vectors[0]) }) {
		return nil, &failure{cause: brain.CauseEmpty, detail: "the reply lacks a vector of the same length for each text"}
	}
	return vectors, nil
}
