package main

import (
	"fmt"
	"strings"
)

// List prices for us-east-1, in dollars a million. They are second-hand, from December 2026.
const (
	writeUnitPrice  = 0.625
	readUnitPrice   = 0.125
	sqsPrice        = 0.40
	fairQueuePrice  = 0.10
	invocationPrice = 0.20
	gbSecondPrice   = 13.33 // on arm64
	httpPrice       = 1.00
	s3PutPrice      = 5.00
	s3GetPrice      = 0.40
	tracePrice      = 5.00
	logBytePrice    = 0.50 / 1000 // $0.50 a GB
)

// Dollars a month for each.
const (
	metricPrice = 0.30
	alarmPrice  = 0.10
)

// Assumptions, for what cannot be counted without AWS.
const (
	functionGB        = 0.5
	invocationSeconds = 0.002
	callSeconds       = 0.010
	s3CallSeconds     = 0.030
	accessLogBytes    = 150
	// sqsRequestsPerBatch is Lambda's receive and its delete.
	sqsRequestsPerBatch = 2
	// tracesPerSample is a sampled task's own trace, and that of the worker's invocation.
	tracesPerSample = 2

	month        = 30 * 24 * 60 * 60 // seconds
	sweepSeconds = 60
	// idlePollers long-poll an empty queue on behalf of its Lambda worker.
	idlePollers, pollSeconds = 5, 20
	metricSeries, alarms     = 4, 7
	sweepLogBytes            = 500
)

func assumptions() []string {
	return []string{
		fmt.Sprintf("Second-hand list prices for us-east-1, a million: write units $%.3f, read units $%.3f, HTTP requests $%.2f,",
			writeUnitPrice, readUnitPrice, httpPrice),
		fmt.Sprintf("  SQS requests $%.2f and $%.2f for fair queues, S3 puts $%.2f and gets $%.2f, invocations $%.2f, GB-seconds $%.2f.",
			sqsPrice, fairQueuePrice, s3PutPrice, s3GetPrice, invocationPrice, gbSecondPrice),
		fmt.Sprintf("  Logs $%.2f a GB; a metric $%.2f and an alarm $%.2f a month. No free tier.", logBytePrice*1000, metricPrice, alarmPrice),
		fmt.Sprintf("Every function has %.1f GB. It runs %.0f ms an invocation and waits %.0f ms a call (%.0f ms for S3), as if none overlapped.",
			functionGB, invocationSeconds*1000, callSeconds*1000, s3CallSeconds*1000),
		fmt.Sprintf("Lambda makes %d SQS requests a batch. An HTTP request logs %d bytes.", sqsRequestsPerBatch, accessLogBytes),
		"Left out: the handler's own time, reading results, data transfer, storage and backups, and KMS if AWSManagedKey is set.",
	}
}

type charge struct {
	service string
	dollars float64
}

type bill []charge

func (b bill) total() (dollars float64) {
	for _, c := range b {
		dollars += c.dollars
	}
	return dollars
}

func (b bill) String() string {
	var parts []string
	for _, c := range b {
		if c.dollars != 0 {
			parts = append(parts, fmt.Sprintf("%s $%.2f", c.service, c.dollars))
		}
	}
	return strings.Join(parts, ", ")
}

// lambdaCost prices a million of u. Each takes the given number of invocations, and waits for held more seconds.
func lambdaCost(u usage, invocations, held float64) float64 {
	s3Calls := u.s3Puts + u.s3Gets
	seconds := held + invocations*invocationSeconds + (u.calls-s3Calls)*callSeconds + s3Calls*s3CallSeconds
	return invocations*invocationPrice + seconds*functionGB*gbSecondPrice
}

func tableCost(u usage) float64 { return u.writeUnits*writeUnitPrice + u.readUnits*readUnitPrice }

// millionOf prices a million of u, each of which holds the api function for so many seconds.
func millionOf(u usage, held float64) bill {
	return bill{
		{"DynamoDB", tableCost(u)},
		{"SQS", (u.sends + u.batches*sqsRequestsPerBatch) * (sqsPrice + fairQueuePrice)},
		{"S3", u.s3Puts*s3PutPrice + u.s3Gets*s3GetPrice},
		{"Lambda", lambdaCost(u, u.requests+u.batches, held)},
		{"HTTP API", u.requests * httpPrice},
		{"logs", (u.logBytes + u.requests*accessLogBytes) * logBytePrice},
	}
}

// tracingCost is what X-Ray adds to a million tasks, of which so many percent are traced.
func tracingCost(percent float64) float64 { return percent / 100 * tracesPerSample * tracePrice }

// idleMonth prices the default stack, given what one sweep of an empty table uses.
func idleMonth(sweep usage) bill {
	const sweeps, polls = month / sweepSeconds / 1e6, idlePollers * month / pollSeconds / 1e6 // in millions
	return bill{
		{"DynamoDB", sweeps * tableCost(sweep)},
		{"Lambda", sweeps * lambdaCost(sweep, 1, 0)},
		{"SQS", polls * sqsPrice},
		{"metrics", metricSeries * metricPrice},
		{"alarms", alarms * alarmPrice},
		{"logs", sweeps * sweepLogBytes * logBytePrice},
	}
}
