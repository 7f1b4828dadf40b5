// Package cost is the model of what Errand costs on AWS: counted usage, times list prices and some
// assumptions. "make bench" prices the counts of real runs with it, and "errand cost" a user's own workload.
package cost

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

// Dollars a month.
const (
	metricPrice = 0.30
	alarmPrice  = 0.10
	// The rest are for a GB. A backup is the table's point-in-time recovery.
	tablePrice, backupPrice, bucketPrice = 0.25, 0.20, 0.023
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
	metricSeries, alarms     = 4, 8
	sweepLogBytes            = 500
)

// Assumptions describes the model, a line at a time.
func Assumptions() []string {
	return []string{
		fmt.Sprintf("Second-hand list prices for us-east-1, a million: write units $%.3f, read units $%.3f, HTTP requests $%.2f,",
			writeUnitPrice, readUnitPrice, httpPrice),
		fmt.Sprintf("  SQS requests $%.2f and $%.2f for fair queues, S3 puts $%.2f and gets $%.2f, invocations $%.2f, GB-seconds $%.2f,",
			sqsPrice, fairQueuePrice, s3PutPrice, s3GetPrice, invocationPrice, gbSecondPrice),
		fmt.Sprintf(
			"  traces $%.2f. A GB-month: table $%.2f, its backups $%.2f, bucket $%.3f.",
			tracePrice,
			tablePrice,
			backupPrice,
			bucketPrice,
		),
		fmt.Sprintf("  Logs $%.2f a GB; a metric $%.2f and an alarm $%.2f a month. No free tier.", logBytePrice*1000, metricPrice, alarmPrice),
		fmt.Sprintf("Every function has %.1f GB. It runs %.0f ms an invocation and waits %.0f ms a call (%.0f ms for S3), as if none overlapped.",
			functionGB, invocationSeconds*1000, callSeconds*1000, s3CallSeconds*1000),
		fmt.Sprintf("Lambda makes %d SQS requests a batch. An HTTP request logs %d bytes. A sampled task makes %d traces.",
			sqsRequestsPerBatch, accessLogBytes, tracesPerSample),
		fmt.Sprintf("When idle, a sweep runs every %d s and Lambda keeps %d polls of %d s open on each queue that feeds a function.",
			sweepSeconds, idlePollers, pollSeconds),
		"Left out: the handler's own time, data transfer, and KMS if AWSManagedKey is set.",
	}
}

// Charge is one line of a Bill.
type Charge struct {
	For     string  `json:"for"`
	Dollars float64 `json:"dollars"`
}

// Bill is a cost, broken down.
type Bill []Charge

// Total sums the charges.
func (b Bill) Total() (dollars float64) {
	for _, c := range b {
		dollars += c.Dollars
	}
	return dollars
}

func (b Bill) String() string {
	var parts []string
	for _, c := range b {
		if c.Dollars != 0 {
			parts = append(parts, fmt.Sprintf("%s $%.2f", c.For, c.Dollars))
		}
	}
	return strings.Join(parts, ", ")
}

// lambdaCost prices a million of u. Each takes the given number of invocations, and waits for held more seconds.
func lambdaCost(u Usage, invocations, held float64) float64 {
	s3Calls := u.S3Puts + u.S3Gets
	seconds := held + invocations*invocationSeconds + (u.Calls-s3Calls)*callSeconds + s3Calls*s3CallSeconds
	return invocations*invocationPrice + seconds*functionGB*gbSecondPrice
}

func tableCost(u Usage) float64 { return u.WriteUnits*writeUnitPrice + u.ReadUnits*readUnitPrice }

// Million prices the requests of a million of u, each of which holds the api function for so many seconds.
func Million(u Usage, held float64) Bill {
	return Bill{
		{"DynamoDB", tableCost(u)},
		{"SQS", (u.Sends + u.Batches*sqsRequestsPerBatch) * (sqsPrice + fairQueuePrice)},
		{"S3", u.S3Puts*s3PutPrice + u.S3Gets*s3GetPrice},
		{"Lambda", lambdaCost(u, u.Requests+u.Batches, held)},
		{"HTTP API", u.Requests * httpPrice},
		{"logs", (u.LogBytes + u.Requests*accessLogBytes) * logBytePrice},
	}
}

// MillionKept is Million with all that follows from it: storage and backups for so many days, and tracing of so many percent.
func MillionKept(u Usage, days, tracePercent float64) Bill {
	gbMonths := days / 30 / 1000 // for each byte of each of a million
	return append(Million(u, 0),
		Charge{"storage", (u.TableBytes*tablePrice + u.BlobBytes*bucketPrice) * gbMonths},
		Charge{"backups", u.TableBytes * backupPrice * gbMonths},
		Charge{"tracing", tracePercent / 100 * tracesPerSample * tracePrice},
	)
}

// IdleMonth prices a stack with so many queues that feed a Lambda function, given what one sweep of an empty table uses.
func IdleMonth(sweep Usage, queues int) Bill {
	const sweeps, polls = month / sweepSeconds / 1e6, idlePollers * month / pollSeconds / 1e6 // in millions
	return Bill{
		{"DynamoDB", sweeps * tableCost(sweep)},
		{"Lambda", sweeps * lambdaCost(sweep, 1, 0)},
		{"SQS", float64(queues) * polls * sqsPrice},
		{"metrics", metricSeries * metricPrice},
		{"alarms", float64(alarms+queues-1) * alarmPrice},
		{"logs", sweeps * sweepLogBytes * logBytePrice},
	}
}
