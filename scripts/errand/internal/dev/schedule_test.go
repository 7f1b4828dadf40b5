package dev_test

import (
	"testing"
	"time"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/task"
)

func TestEveryTickHasOneTaskThoughDevIsKilled(t *testing.T) {
	t.Parallel()
	dev := startDevProcess(t)
	dev.OK("", "schedule", "put", "pulse", "--every", "1s", "--overlap", "allow", "--program", "echo@1")
	c, err := client.New(client.Options{URL: dev.URL})
	if err != nil {
		t.Fatal(err)
	}
	// awaitTickAfter returns the schedule once the task of a tick later than after has succeeded. That tick is the first in Latest.
	awaitTickAfter := func(after time.Time) task.Schedule {
		for range time.Tick(50 * time.Millisecond) {
			s, err := c.Schedule(t.Context(), task.ScheduleID{TenantID: "default", Namespace: "default", Name: "pulse"})
			if err != nil {
				t.Fatal(err)
			}
			for i, tick := range s.Latest {
				if tick.ScheduledFor.After(after) && tick.State == task.Succeeded {
					s.Latest = s.Latest[i:]
					return s
				}
			}
		}
		return task.Schedule{}
	}
	last := awaitTickAfter(time.Time{})
	for range 2 {
		dev.kill()
		<-time.After(time.Until(last.Next[0])) // A tick falls due while nothing runs.
		dev.revive()
		last = awaitTickAfter(time.Now())
	}

	tasks := map[int64]int{}
	for listed, err := range c.List(t.Context(), client.Filter{TenantID: "default", Namespace: "default"}) {
		if err != nil {
			t.Fatal(err)
		}
		tasks[listed.ScheduledFor.Unix()]++
	}
	for tick := last.CreatedAt.Unix() + 1; tick <= last.Latest[0].ScheduledFor.Unix(); tick++ {
		if tasks[tick] != 1 {
			t.Errorf("the tick at %d has %d tasks", tick, tasks[tick])
		}
	}
}
