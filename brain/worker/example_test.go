package worker_test

import (
	"context"
	"log"

	"github.com/taskagent/task-agent/brain/model"
	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/handoff"
	"github.com/taskagent/task-agent/web/client"
)

type order struct {
	ID string `json:"id" jsonschema:"the order's number"`
}

func refund(ctx context.Context, args order) (string, error) {
	log.Println("refunding", args.ID, "under the key", worker.InvocationOf(ctx).IdempotencyKey)
	return "refunded", nil
}

// A worker with a tool of its own, for a service on this machine.
func Example() {
	llm, err := model.New(model.Config{BaseURL: "http://127.0.0.1:11434", Model: "qwen3"})
	if err != nil {
		log.Fatal(err)
	}
	agent, err := worker.New(worker.Options{Model: llm, Tools: []worker.Tool{worker.Command("refund", "Refund an order.", refund)}})
	if err != nil {
		log.Fatal(err)
	}
	log.Println(client.Worker{
		Leases: client.New("http://127.0.0.1:8080", ""), Name: "shop", Announce: agent.Catalogue(), Actions: agent.Actions(),
		Handle: func(ctx context.Context, job *client.Job) (handoff.Report, error) {
			return agent.Handle(ctx, job.Claim, job)
		},
	}.Run(context.Background()))
}
