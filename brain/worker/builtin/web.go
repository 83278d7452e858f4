package builtin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"code.dny.dev/ssrf"
	"github.com/k3a/html2text"
	"golang.org/x/net/html/charset"

	"github.com/taskagent/task-agent/brain/worker"
	"github.com/taskagent/task-agent/internal/textfile"
)

const (
	maxPageBytes  = 4 << 20
	searchResults = 5
	tavilyURL     = "https://api.tavily.com/search"
)

// publicOnly judges the address being dialled, so neither a redirect nor a name that resolves inwards gets past it.
var publicOnly = ssrf.New(ssrf.WithAnyPort()).Safe

type extractArgs struct {
	URL    string `json:"url"`
	Offset uint   `json:"offset,omitempty" jsonschema:"leave out, unless an earlier read gave a next_offset"`
}

// WebExtract returns the web_extract tool. It uses no proxy, which would hide the address that it has to judge.
func WebExtract() worker.Tool { return webExtract(publicOnly) }

func webExtract(guard func(network, address string, conn syscall.RawConn) error) worker.Tool {
	dialer := &net.Dialer{Timeout: 10 * time.Second, Control: guard}
	client := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
	return worker.Query("web_extract", "Fetch the text of a public web page. Gives {content}.",
		func(ctx context.Context, args extractArgs) (page, error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, args.URL, nil)
			if err != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
				return page{}, worker.Errorf(worker.BadArguments, "url must be an http or https address")
			}
			request.Header.Set("User-Agent", "task-agent")
			body, contentType, err := fetch(client, request)
			if errors.Is(err, ssrf.ErrProhibitedIP) {
				return page{}, worker.Errorf(worker.Denied, "%s leads to an address that is not public", args.URL)
			}
			if err != nil {
				return page{}, err
			}
			text, err := textOf(body, contentType)
			if err != nil {
				return page{}, err
			}
			return pageOf(ctx, text, args.Offset)
		})
}

func fetch(client *http.Client, request *http.Request) (body []byte, contentType string, err error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, "", fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	body, err = io.ReadAll(io.LimitReader(response.Body, maxPageBytes+1))
	if len(body) > maxPageBytes {
		return nil, "", fmt.Errorf("the page is larger than %d MiB", maxPageBytes>>20)
	}
	return body, response.Header.Get("Content-Type"), err
}

func textOf(body []byte, contentType string) (string, error) {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	switch {
	case strings.Contains(mediaType, "html"):
		encoding, _, _ := charset.DetermineEncoding(body, contentType)
		html, err := encoding.NewDecoder().String(string(body))
		return html2text.HTML2TextWithOptions(html, html2text.WithUnixLineBreaks(), html2text.WithLinksInnerText(), html2text.WithListSupport()), err
	case strings.HasPrefix(mediaType, "text/"), strings.HasSuffix(mediaType, "json"), strings.HasSuffix(mediaType, "xml"):
		return textfile.Decode(body)
	}
	return "", fmt.Errorf("the page is %q, not text", mediaType)
}

type searchArgs struct {
	Query string `json:"query"`
}

type searchReply struct {
	Results []struct {
		Title   string `json:"title"`
		URL     string `json:"url"`
		Content string `json:"content"`
	} `json:"results"`
}

// WebSearch returns the web_search tool, on Tavily. An empty endpoint means Tavily's own.
func WebSearch(key, endpoint string) worker.Tool {
	return worker.Query("web_search", "Search the web. Gives {results: [{title, url, content}]}.",
		func(ctx context.Context, args searchArgs) (reply searchReply, err error) {
			query, err := json.Marshal(map[string]any{"query": args.Query, "max_results": searchResults})
			if err != nil {
				return reply, err
			}
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, cmp.Or(endpoint, tavilyURL), bytes.NewReader(query))
			if err != nil {
				return reply, err
			}
			request.Header.Set("Authorization", "Bearer "+key)
			request.Header.Set("Content-Type", "application/json")
			body, _, err := fetch(http.DefaultClient, request)
			if err == nil {
				err = json.Unmarshal(body, &reply)
			}
			return reply, err
		})
}
