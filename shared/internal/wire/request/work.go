package request

import (
	"encoding/json"
	"time"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

// MaxWait is the longest that the service holds a reply.
const MaxWait = 20 * time.Second

const maxClaimPrograms = 1000

// ClaimBody asks for an attempt.
type ClaimBody struct {
	Queue  string `json:"queue"`
	WaitMS int64  `json:"wait_ms,omitzero"`
	// Programs are those that the worker can run; empty means any.
	Programs []task.Program `json:"programs,omitzero"`
}

// HeartbeatBody keeps a lease alive.
type HeartbeatBody struct {
	Lease string `json:"lease"`
	// Checkpoint is nil to keep the last one. JSON null is a checkpoint like any other.
	Checkpoint json.RawMessage `json:"checkpoint,omitzero"`
	// Progress is nil to keep the last one.
	Progress *task.Progress `json:"progress,omitzero"`
}

// SettleBody ends an attempt.
type SettleBody struct {
	Lease   string       `json:"lease"`
	Outcome task.Outcome `json:"outcome"`
	// Next asks for another attempt of the same queue, if one is ready. It saves a request.
	Next *NextClaim `json:"next,omitzero"`
}

// NextClaim is the claim that a settle may carry.
type NextClaim struct {
	Programs []task.Program `json:"programs,omitzero"`
}

// SettleReply has the attempt that SettleBody.Next asked for, if there was one.
type SettleReply struct {
	Next *task.Claim `json:"next,omitzero"`
}

// Claim reads a claim.
func Claim(body []byte) (ClaimBody, error) {
	return decode(body, func(r *canon.Reader) (claim ClaimBody) {
		for name := range r.Object("queue") {
			switch name {
			case "queue":
				claim.Queue = readName(r, name)
			case "wait_ms":
				claim.WaitMS = r.Int()
			case "programs":
				claim.Programs = readList(r, name, maxClaimPrograms, readProgram)
			default:
				r.Unknown()
			}
		}
		r.Check(field.Range("wait_ms", claim.WaitMS, 0, MaxWait.Milliseconds()))
		return claim
	})
}

// Heartbeat reads a beat.
func Heartbeat(body []byte) (HeartbeatBody, error) {
	return decode(body, func(r *canon.Reader) (beat HeartbeatBody) {
		for name := range r.Object("lease") {
			switch name {
			case "lease":
				beat.Lease = readLease(r)
			case "checkpoint":
				beat.Checkpoint = r.Value(name, task.MaxCheckpointBytes)
			case "progress":
				beat.Progress = readProgress(r)
			default:
				r.Unknown()
			}
		}
		return beat
	})
}

// Settle reads the end of an attempt.
func Settle(body []byte) (SettleBody, error) {
	return decode(body, func(r *canon.Reader) (settle SettleBody) {
		for name := range r.Object("lease", "outcome") {
			switch name {
			case "lease":
				settle.Lease = readLease(r)
			case "outcome":
				settle.Outcome = readOutcome(r)
			case "next":
				settle.Next = readNextClaim(r)
			default:
				r.Unknown()
			}
		}
		return settle
	})
}

func readNextClaim(r *canon.Reader) *NextClaim {
	next := &NextClaim{}
	for name := range r.Object() {
		if name == "programs" {
			next.Programs = readList(r, name, maxClaimPrograms, readProgram)
		} else {
			r.Unknown()
		}
	}
	return next
}

func readLease(r *canon.Reader) string {
	lease := r.Text()
	if lease == "" {
		r.Failf("lease must not be empty")
	}
	return lease
}

func readProgram(r *canon.Reader) task.Program {
	program := field.ReadProgram(r)
	r.Check(program.Check())
	return task.Program(program)
}
