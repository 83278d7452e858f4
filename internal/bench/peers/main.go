// Command peers takes the standard turn through the stacks that task-agent is compared with.
// `task-agent bench --peers` runs it, as one of:
//
//	raw         reads the model's streams with net/http and a lean decode, and delivers nothing
//	sdk         reads them with openai-go's NewStreaming, and delivers nothing
//	centrifuge  reads them with NewStreaming, and delivers through Centrifuge on Redis
package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

func main() { log.Fatal(run()) }

func run() error {
	model := os.Getenv("TASK_AGENT_MODEL_BASE_URL")
	if len(os.Args) != 2 || model == "" {
		return errors.New("only task-agent bench --peers runs this program")
	}
	routes := http.NewServeMux()
	switch os.Args[1] {
	case "raw":
		routes.Handle("POST /turn", undelivered(rawStream(model)))
	case "sdk":
		routes.Handle("POST /turn", undelivered(sdkStream(model)))
	case "centrifuge":
		sockets, err := centrifugeOnRedis(os.Getenv("TASK_AGENT_REDIS_URL"), sdkStream(model), os.Getenv("BENCH_MEASURE") == "idle")
		if err != nil {
			return err
		}
		routes.Handle("GET /v1/sessions/{id}/ws", sockets)
	default:
		return errors.New("the peer must be raw, sdk or centrifuge")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s", listener.Addr())
	return http.Serve(listener, routes)
}

type request struct {
	Text string `json:"text"`
}

// undelivered answers with the turn's summary, so that the caller can check it.
func undelivered(stream streamer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var said request
		var summary string
		err := json.NewDecoder(r.Body).Decode(&said)
		if err == nil {
			summary, err = takeTurn(r.Context(), stream, said.Text, func(string, string, bool) {})
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		_, _ = io.WriteString(w, summary)
	}
}
