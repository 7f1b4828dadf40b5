package sim_test

var _ = plant(map[string]plantedBug{
	"a cancelled attempt gives its slot back at once": {
		"tasks/rules/limits.go", "t.State == task.Running || t.Stopping }", "t.State == task.Running }", "limit", "concurrency is passed",
	},
	"a rate forgets the claims that it has counted": {
		"limits/slots/rate.go", "s.Last.Add(b.Per + min(", "s.Last.Add(b.Per/2 + min(", "limit", "rate is passed",
	},
	"the sweeper frees no slot": {
		"limits/sweep.go", "k.Free(holder.Task, holder.Ticket)", "k.Holds(holder.Task, holder.Ticket)", "limit", "slot leaks",
	},
	"the sweeper wakes no waiter": {
		"limits/sweep.go", "r.wakeLater(id)", "r.toWake = nil", "limit", "stranded",
	},
	"a claim ignores the limits": {
		"limits/gate.go", "err != nil || !matchesAny(set, seen)", "err != nil || seen.Last != nil", "limit", "pause is passed",
	},
})
