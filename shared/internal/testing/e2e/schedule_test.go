package e2e

import (
	"testing"

	"github.com/errand/errand/shared/task"
)

func TestAScheduleFiresThroughTheBuiltInFunctionWithNoSweep(t *testing.T) {
	d := deploy(t)
	builtIn := d.builtIn()
	id := task.ScheduleID{TenantID: "acme", Namespace: "billing", Name: "pulse"}
	_, _, err := d.client.PutSchedule(t.Context(), id, task.ScheduleSpec{
		EveryMS: 1000, Overlap: task.OverlapQueue,
		Task: task.ScheduledTask{Queue: "default", Program: task.Program{ID: "echo", Version: "1"}, Data: []byte(`"tick"`)},
	})
	check(t, err)
	var schedule task.Schedule
	builtIn.workUntil("a tick to wait for the task of the first", func() bool {
		schedule = must(d.client.Schedule(t.Context(), id)).in(t)
		return !schedule.WaitingTick.IsZero()
	})
	first := d.finish(schedule.Latest[0].TaskID)
	expectSuccess(t, first, 1, `"tick"`)
	if first.Schedule != id.Name || !first.ScheduledFor.Equal(schedule.Latest[0].ScheduledFor) {
		t.Errorf("the task is for %q at %v", first.Schedule, first.ScheduledFor)
	}

	// The worker that ended the first task has started the one that waited.
	second := must(d.client.PauseSchedule(t.Context(), id)).in(t).Latest[0]
	if !second.ScheduledFor.Equal(schedule.WaitingTick) {
		t.Errorf("the latest task is for %v, want %v", second.ScheduledFor, schedule.WaitingTick)
	}
	expectSuccess(t, d.finish(second.TaskID), 1, `"tick"`)
	builtIn.worker.role.expectUsed(t, "dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:PutItem", "sqs:SendMessage")
	if queues := must(d.client.Queues(t.Context())).in(t); len(queues) != 1 {
		t.Errorf("the queues that users see are %+v", queues)
	}
}
