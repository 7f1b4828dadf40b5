package sim_test

var _ = plant(map[string]plantedBug{
	"an event has a new id each time": {
		"hooks/event.go", "e, ok := record.Decode[event](body)", "e, ok := record.Decode[event](body); e.Cause += s.backend.NewNonce()",
		"hook", "extra task",
	},
	"a retried task's second end has the first one's id": {
		"hooks/match.go", `ended.Nonce + "/" + t.RunID`, "ended.Nonce", "hook", "lost event",
	},
	"equal rows have one id": {"hooks/event.go", "row.Cursor", "string(row.JSON)", "hook", "lost event"},
	"hooks loop":             {"hooks/match.go", "ended.AfterEnd && h.To.Task != nil", "false", "hook", "extra task"},
	"a commit does not record its unsent rows": {
		"pipelines/commit.go", "append(entries, hooked.writes()...)", "entries", "hook", "lost event",
	},
})
