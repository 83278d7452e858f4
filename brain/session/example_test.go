package session_test

import (
	"context"
	"fmt"
	"log"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain"
	"github.com/taskagent/task-agent/brain/session"
	"github.com/taskagent/task-agent/chat"
)

// With no options, the service runs in memory and the offline planner stands in for a model.
func Example() {
	ctx := context.Background()
	service, err := session.New(session.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = service.Close(ctx) }()

	demo, _ := service.Session("demo")
	window := blackboard.Window{Events: []blackboard.Event{blackboard.Say("帮我先想想怎么整理房间")}}
	if _, err := demo.SubmitWindow(ctx, window); err != nil {
		fmt.Println(err)
	}
	for {
		message, err := demo.NextChatMessage(ctx)
		if err != nil || message.Kind == chat.Final {
			fmt.Println(message.Kind, message.Payload.Outcome, err)
			return
		}
	}
	// Output: final planned <nil>
}

// A brain is anything that writes the tags, and an adapter anything that sends a frame.
func Example_ownBrainsAndAdapter() {
	ctx := context.Background()
	fast := brain.Func(func(_ context.Context, request *brain.Request) (string, error) {
		if request.Purpose != brain.Think {
			return "NONE", nil
		}
		return `<intent>{"relation":"new","summary":"Tidy up","deep":true}</intent>`, nil
	})
	deep := brain.Func(func(context.Context, *brain.Request) (string, error) {
		return `<stage_task>{"goal":"Clear the desk"}</stage_task><final_summary>The desk comes first.</final_summary>`, nil
	})
	done := make(chan struct{})
	printer := chat.AdapterFunc(func(_ context.Context, frame *chat.Frame) error {
		fmt.Printf("%s: %s\n", frame.Message.Kind, frame.Message.Text)
		if frame.Message.Kind == chat.Final {
			close(done)
		}
		return nil
	})

	service, err := session.New(session.Options{Fast: fast, Deep: deep, Chat: printer})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = service.Close(ctx) }()
	demo, _ := service.Session("demo")
	if _, err := demo.SubmitWindow(ctx, blackboard.Window{Events: []blackboard.Event{blackboard.Say("Tidy my room")}}); err == nil {
		<-done
	}
	// Output:
	// stage_result: Handed off: Clear the desk
	// final: The desk comes first.
}
