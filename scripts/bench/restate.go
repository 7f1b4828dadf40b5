package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"
)

// restateWorkflows runs workflows of five steps, with so many partitions. Restate syncs its log by default.
func (b *bench) restateWorkflows(partitions int) contender {
	return contender{rate: func(ctx context.Context, n int) (rate float64, settings string, err error) {
		p, err := b.newPeer(ctx, "restate")
		if err != nil {
			return 0, "", err
		}
		admin, adminErr := freeAddress()
		fabric, fabricErr := freeAddress()
		service, stop, serviceErr := serveFiveSteps()
		if err := errors.Join(adminErr, fabricErr, serviceErr); err != nil {
			return 0, "", err
		}
		defer func() { err = errors.Join(err, stop()) }()
		process := p.command("restate-server", "--no-logo", "--log-filter=warn", "--listen-mode=tcp", "--bind-ip=127.0.0.1",
			"--advertised-host=127.0.0.1", "--bind-address="+fabric, "--default-num-partitions="+strconv.Itoa(partitions))
		process.Env = append(os.Environ(),
			"RESTATE_DISABLE_TELEMETRY=true", "RESTATE_ADMIN__BIND_ADDRESS="+admin, "RESTATE_INGRESS__BIND_ADDRESS="+p.address)
		web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
		defer web.CloseIdleConnections()
		ready := func() error {
			_, err := fetch(ctx, web, http.MethodPost, "http://"+admin+"/deployments", `{"uri":"http://`+service+`"}`)
			if err == nil {
				_, err = fetch(ctx, web, http.MethodPost, "http://"+p.address+"/five/first/run", "0")
			}
			return err
		}
		err = p.serve(ctx, process, ready, func(ctx context.Context) (err error) {
			rate, err = restateRate(ctx, n, web, "http://"+p.address)
			return err
		})
		return rate, fmt.Sprintf("Restate %s with %d partitions, a synced log and its Go SDK v1.2", p.version(), partitions), err
	}}
}

// serveFiveSteps serves a workflow that adds 1 to its input in each of five steps.
func serveFiveSteps() (address string, stop func() error, err error) {
	run := func(ctx restate.WorkflowContext, number int) (int, error) {
		for range 5 {
			next, err := restate.Run(ctx, func(restate.RunContext) (int, error) { return number + 1, nil })
			if err != nil {
				return 0, err
			}
			number = next
		}
		return number, nil
	}
	workflow := restate.NewWorkflow("five").Handler("run", restate.NewWorkflowHandler(run))
	handler, err := server.NewRestate().WithLogger(slog.DiscardHandler, true).Bind(workflow).Handler()
	if err != nil {
		return "", nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	web := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	web.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = web.Serve(listener) }() // It ends when stop is called.
	return listener.Addr().String(), web.Close, nil
}

func restateRate(ctx context.Context, n int, web *http.Client, url string) (float64, error) {
	start := time.Now()
	err := inParallel(ctx, n, func(ctx context.Context, i int) error {
		_, err := fetch(ctx, web, http.MethodPost, fmt.Sprintf("%s/five/%d/run/send", url, i), strconv.Itoa(i))
		return err
	})
	if err != nil {
		return 0, err
	}
	err = inParallel(ctx, n, func(ctx context.Context, i int) error {
		result, err := fetch(ctx, web, http.MethodGet, fmt.Sprintf("%s/restate/workflow/five/%d/attach", url, i), "")
		if err == nil && result != strconv.Itoa(i+5) {
			err = fmt.Errorf("workflow %d came back as %s", i, result)
		}
		return err
	})
	return perSecond(n, start), err
}

// fetch sends JSON and returns the reply. A status outside 2xx is an error.
func fetch(ctx context.Context, web *http.Client, method, url, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, reply)
	}
	return string(reply), err
}
