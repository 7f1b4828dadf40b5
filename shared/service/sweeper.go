package service

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/pipelines"
	"github.com/errand/errand/shared/internal/store/durable"
)

// sweepMargin is how long before Lambda's timeout a sweep stops, so that one with too much to do still writes its metrics.
const sweepMargin = 5 * time.Second

const (
	// maxHaltedListed bounds the halted pipelines that a sweep's line names and counts.
	maxHaltedListed = 100
	// haltedTimeout keeps a slow read of them from taking the sweep's time.
	haltedTimeout = 5 * time.Second
)

// metricDirectives is in CloudWatch's embedded metric format. The stack's
// alarms name these metrics, and each one is billed by the month.
const metricDirectives = `[{"Namespace":"Errand","Dimensions":[["Table"]],"Metrics":[
	{"Name":"Sweeps","Unit":"Count"},
	{"Name":"OverdueSeconds","Unit":"Seconds"},
	{"Name":"SweepErrors","Unit":"Count"},
	{"Name":"LeasesExpired","Unit":"Count"}%s]}]`

// haltedDirective is added only while a pipeline is halted, so its metric is billed only then.
const haltedDirective = `,{"Name":"HaltedPipelines","Unit":"Count"}`

// sweepLine is both a sweep's line in the log and the function's reply.
type sweepLine struct {
	AWS struct {
		Timestamp         int64
		CloudWatchMetrics jsontext.Value
	} `json:"_aws"`
	Table                              string
	Sweeps, SweepErrors, LeasesExpired int
	OverdueSeconds                     float64
	HaltedPipelines                    int `json:",omitzero"`
	// The rest are not metrics.
	Visited   int
	Complete  bool
	HaltedIDs []string `json:",omitempty"`
}

type sweeper struct {
	backend   *durable.Backend
	pipelines *pipelines.Service
	table     string
	metrics   io.Writer
}

// Invoke implements lambda.Handler. Records that fail are counted in a metric and do not fail the invocation: the next sweep retries them.
func (s sweeper) Invoke(ctx context.Context, _ []byte) ([]byte, error) {
	ctx, cancel := endingEarly(ctx, sweepMargin)
	defer cancel()
	// The sweeper runs every minute, so it stores a new format soon after a deployment, even if no request comes.
	formatErr := s.backend.RaiseFormat(ctx)
	halted, haltedErr := s.haltedPipelines(ctx)
	report := s.backend.Sweep(ctx)
	if formatErr != nil {
		s.backend.Log.ErrorContext(ctx, "the deployment's format was not stored", "error", formatErr)
		report.Errors++
	}
	if haltedErr != nil {
		s.backend.Log.ErrorContext(ctx, "the halted pipelines were not counted", "error", haltedErr)
		report.Errors++
	}

	line := sweepLine{
		Table: s.table, Sweeps: 1, SweepErrors: report.Errors, LeasesExpired: report.Expired,
		OverdueSeconds: report.Overdue.Seconds(), Visited: report.Visited, Complete: report.Complete,
		HaltedPipelines: len(halted), HaltedIDs: halted,
	}
	if !report.Complete && report.Visited == 0 {
		// A table that never answers must not look like one with nothing due.
		line.SweepErrors = max(line.SweepErrors, 1)
	}
	more := ""
	if len(halted) > 0 {
		more = haltedDirective
	}
	line.AWS.Timestamp, line.AWS.CloudWatchMetrics = s.backend.Now().UnixMilli(), fmt.Appendf(nil, metricDirectives, more)
	encoded, err := json.Marshal(line)
	if err == nil {
		_, err = s.metrics.Write(append(encoded, '\n'))
	}
	return encoded, err
}

func (s sweeper) haltedPipelines(ctx context.Context) (ids []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, haltedTimeout)
	defer cancel()
	return s.pipelines.Halted(ctx, maxHaltedListed)
}
