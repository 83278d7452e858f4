package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"time"

	"github.com/centrifugal/centrifuge"
)

// centrifugeOnRedis gives each session a channel that a client can recover. Like task-agent it keeps whole messages
// and not deltas. Unlike it, it keeps no state or journal, so nothing resumes a turn whose node dies.
// Its settings that save memory may cost CPU, so it has them only where memory is measured.
func centrifugeOnRedis(redisURL string, stream streamer, saveMemory bool) (http.Handler, error) {
	node, err := centrifuge.New(centrifuge.Config{})
	if err != nil {
		return nil, err
	}
	shard, err := centrifuge.NewRedisShard(node, centrifuge.RedisShardConfig{Address: redisURL})
	if err != nil {
		return nil, err
	}
	broker, err := centrifuge.NewRedisBroker(node, centrifuge.RedisBrokerConfig{Shards: []*centrifuge.RedisShard{shard}})
	if err != nil {
		return nil, err
	}
	node.SetBroker(broker)
	node.OnConnecting(func(ctx context.Context, _ centrifuge.ConnectEvent) (centrifuge.ConnectReply, error) {
		user, _ := centrifuge.GetCredentials(ctx)
		reply := centrifuge.ConnectReply{Subscriptions: map[string]centrifuge.SubscribeOptions{user.UserID: {EnableRecovery: true}}}
		if saveMemory { // With a write timer, an idle connection has no writing goroutine.
			reply.WriteDelay, reply.WriteWithTimer, reply.ReplyWithoutQueue = time.Microsecond, true, true
		}
		return reply, nil
	})
	node.OnConnect(func(client *centrifuge.Client) {
		client.OnMessage(func(event centrifuge.MessageEvent) {
			var said request
			if json.Unmarshal(event.Data, &said) == nil {
				go deliverTurn(node, client.UserID(), stream, said.Text)
			}
		})
	})
	sockets := centrifuge.NewWebsocketHandler(node, centrifuge.WebsocketConfig{
		WriteTimeout: 15 * time.Second, ReadBufferSize: 512, UseWriteBufferPool: saveMemory, ProcessCommandsOffReadLoop: saveMemory,
		// The benchmark's clients answer no pings.
		PingPongConfig: centrifuge.PingPongConfig{PongTimeout: -1},
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sockets.ServeHTTP(w, r.WithContext(centrifuge.SetCredentials(r.Context(), &centrifuge.Credentials{UserID: r.PathValue("id")})))
	}), node.Run()
}

type message struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

type frame struct {
	Type    string   `json:"type"`
	Kind    string   `json:"kind,omitempty"`
	Text    string   `json:"text,omitempty"`
	Message *message `json:"message,omitempty"`
}

func deliverTurn(node *centrifuge.Node, channel string, stream streamer, text string) {
	publish := func(f frame, options ...centrifuge.PublishOption) {
		encoded, _ := json.Marshal(f) // It holds only strings.
		if _, err := node.Publish(channel, encoded, options...); err != nil {
			log.Print(err)
		}
	}
	kept := centrifuge.WithHistory(1000, time.Hour)
	publish(frame{Type: "user", Text: text}, kept)
	_, err := takeTurn(context.Background(), stream, text, func(kind, text string, whole bool) {
		if whole {
			publish(frame{Type: "message", Message: &message{kind, text}}, kept)
		} else {
			publish(frame{Type: "delta", Kind: kind, Text: text})
		}
	})
	if err != nil {
		publish(frame{Type: "error", Text: err.Error()})
	}
}
