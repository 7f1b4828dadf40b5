package sim_test

var _ = plant(map[string]plantedBug{
	"the outbox has no deadline": {
		"store/record/change.go", "Earliest(o.PendingDue, m.AfterGrace())", "0", "relay", "no deadline",
	},
	"the sweeper ignores the outbox": {
		"store/durable/sweep.go", "slices.Clone(outboxOf(stored.Value).Pending)", "slices.Clone(outboxOf(stored.Value).Pending[:0])",
		"relay", "stranded",
	},
	"a duplicate message is passed on": {
		"store/record/dispatch.go", `label == "" || label == d.Label()`, "true", "task", "messages multiply",
	},
	"a blob is not checked against its hash": {
		"tasks/payload.go", "blobName(value) != payload.Blob", "false", "task", "altered payload",
	},
	"a stop starts a task with one attempt again": {
		"executor/attempt.go", "ErrStopping) && a.Claim.MaxAttempts != 1", "ErrStopping)", "task", "started twice",
	},
})
