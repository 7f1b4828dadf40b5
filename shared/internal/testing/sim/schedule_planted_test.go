package sim_test

var _ = plant(map[string]plantedBug{
	"a tick's task gets a new id each time": {
		file: "schedules/tick.go", kind: "schedule", violation: "tick repeated",
		right: "if err := s.tasks.Start(ctx, start); err != nil {",
		wrong: "start.ID = s.backend.NewUUID()\nif err := s.tasks.Start(ctx, start); err != nil {",
	},
	"a tick whose task fails to start is forgotten": {
		file: "schedules/tick.go", kind: "schedule", violation: "tick lost",
		right: "if err := s.tasks.Start(ctx, start); err != nil {", wrong: "if err := s.tasks.Start(ctx, start); false {",
	},
	"every edit counts the ticks from now": {
		file: "schedules/rules.go", kind: "schedule", violation: "tick lost",
		right: "	if d.Overlap == task.OverlapSkip {", wrong: "s.goOnFrom(m.Now, timetable)\nif d.Overlap == task.OverlapSkip {",
	},
	"a pause leaves the next tick": {
		file: "schedules/rules.go", kind: "schedule", violation: "old tick",
		right: "s.Paused, s.Next, s.Missed = true, 0,", wrong: "s.Paused, s.Next, s.Missed = true, s.Next,",
	},
	"a tick that has waited does not count as the last one": {
		file: "schedules/rules.go", kind: "schedule", violation: "overlap",
		right: "s.Starting, s.Last = append(s.Starting, tick), tick",
		wrong: "s.Starting = append(s.Starting, tick)\nif tick != s.Waiting {\ns.Last = tick\n}",
	},
	"a schedule has no deadline while it starts a task": {
		file: "schedules/rules.go", kind: "schedule", violation: "stranded",
		right: "s.Due = record.Earliest(s.Due, m.AfterGrace())", wrong: "s.Due = 0",
	},
})
