package cost

import (
	"math"
	"time"
)

// Workload describes a user's tasks, on a stack at format 2 with Lambda workers.
type Workload struct {
	DataBytes, ResultBytes int
	// Compression is the share of its size that a payload keeps when it is compressed, above 0 and up to 1.
	Compression float64
	// Duration is how long an attempt runs, and Window is the queue's heartbeat window.
	Duration, Window time.Duration
	// Together is how many attempts run at once in one worker, and Batch is how many tasks one request submits.
	Together, Batch int
	// These are averages for each task.
	Retries, Reads, Steps, Sleeps, Signals float64
	// Backlogged is the share of tasks that wait so long for a worker that the sweeper sends their message again.
	Backlogged float64
}

// What the service stores, as far as the estimate needs it. "make bench" compares the estimate with counted runs.
const (
	// itemBytes is a task's compressed record without payloads, and keptBytes is what its list entry and DynamoDB add.
	itemBytes, keptBytes = 460, 330
	// A payload goes to S3 if it is larger than inlineBytes, unless it is data that compresses to that from at most compressedBytes.
	inlineBytes, compressedBytes = 4 << 10, 32 << 10
	beatsPerWindow               = 4
)

// IdleSweep is what a sweep uses that finds nothing.
var IdleSweep = Usage{ReadUnits: 64, Calls: 128}

// HaltCheck is the sweeper function's look for halted pipelines.
var HaltCheck = Usage{ReadUnits: 0.5, Calls: 1}

// Statistics is what they add to a million tasks, in dollars. The section "statistics" of the benchmark models it for 20 busy tenants.
const Statistics = 0.09

// What each of these adds to a task, besides any writes of the task's own record.
var (
	message = Usage{Calls: 1, Sends: 1, Batches: 1}
	// removal is the sweeper's, of a task that has more than one record or has a blob.
	removal  = Usage{WriteUnits: 7, ReadUnits: 4, Calls: 9, S3Puts: 1}
	dataBlob = Usage{WriteUnits: 5, ReadUnits: 3, Calls: 7, S3Puts: 1, S3Gets: 1}
	// A small step, a sleep of up to 15 minutes and a signal, as counted means over a run of 30.
	step   = Usage{WriteUnits: 1.33, ReadUnits: 0.17, Calls: 1.33}
	sleep  = Usage{WriteUnits: 4.33, ReadUnits: 1.17, Calls: 4.33, Sends: 1, Batches: 1}
	signal = Usage{WriteUnits: 5.33, ReadUnits: 3.17, Calls: 7.33, Sends: 1, Batches: 1, Requests: 1}
)

// Usage estimates what one of the tasks uses, up to its removal.
func (w Workload) Usage() Usage {
	data, result := float64(w.DataBytes)*w.Compression, float64(w.ResultBytes)*w.Compression
	dataInS3 := w.DataBytes > inlineBytes && (w.DataBytes > compressedBytes || data > inlineBytes)
	resultInS3 := w.ResultBytes > inlineBytes
	var u Usage
	if dataInS3 {
		u, data = u.Plus(1, dataBlob).Plus(1, Usage{BlobBytes: float64(w.DataBytes)}), 0
		u = u.Plus(w.Retries+w.Reads, Usage{Calls: 1, S3Gets: 1})
	}
	if resultInS3 {
		u, result = u.Plus(1, Usage{WriteUnits: 2, Calls: 2, S3Puts: 1, BlobBytes: float64(w.ResultBytes)}), 0
		u = u.Plus(w.Reads, Usage{Calls: 1, S3Gets: 1})
	}
	write, last := writeOf(itemBytes+data), writeOf(itemBytes+data+result)
	read := Usage{ReadUnits: math.Ceil((itemBytes + data) / 4096), Calls: 1}
	// Each entry that a write adds to an index or takes from it costs a unit.
	const entry = 1.0
	moveDeadline := write.Plus(2, Usage{WriteUnits: entry})

	batch := float64(max(w.Batch, 1))
	u = u.Plus(1, write).Plus(1/batch, Usage{Requests: 1}).Plus(1/min(batch, 10), message).Plus(3, Usage{WriteUnits: entry})
	attempt := read.Plus(1, write).Plus(1, w.beats(read, moveDeadline))
	u = u.Plus(1, attempt).Plus(1, last).Plus(1, Usage{TableBytes: keptBytes + itemBytes + data + result})

	history := Usage{WriteUnits: 2, Calls: 2}
	u = u.Plus(w.Retries, attempt.Plus(1, moveDeadline).Plus(1, message).Plus(1, history))
	u = u.Plus(w.Reads, Usage{Requests: 1, Calls: 1, ReadUnits: math.Ceil((itemBytes + data + result) / 4096)})
	u = u.Plus(w.Backlogged, moveDeadline.Plus(2, read).Plus(1, message).Plus(2, Usage{WriteUnits: entry}))
	u = u.Plus(w.Steps, step).Plus(w.Sleeps, sleep).Plus(w.Signals, signal)
	if dataInS3 || resultInS3 {
		return u.Plus(1, removal)
	}
	return u.Plus(min(w.Retries, 1), removal)
}

func writeOf(bytes float64) Usage { return Usage{WriteUnits: math.Ceil(bytes / 1024), Calls: 1} }

// beats returns what keeps one attempt alive: its share of its worker's beats, and the sweeper's look at it each minute.
func (w Workload) beats(read, moveDeadline Usage) Usage {
	if w.Window == 0 {
		return Usage{}
	}
	beats := float64(w.Duration / (w.Window / beatsPerWindow))
	looks := float64(w.Duration / max(w.Window, sweepSeconds*time.Second))
	return Usage{}.Plus(beats/float64(max(w.Together, 1)), Usage{WriteUnits: 1, Calls: 1}).
		Plus(looks, moveDeadline.Plus(1, read).Plus(1, Usage{ReadUnits: 1, Calls: 1}))
}
