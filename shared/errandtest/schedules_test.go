package errandtest_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/shared/errandtest"
	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

const month = 30 * 24 * time.Hour

var nightly = task.ScheduleID{TenantID: "acme", Namespace: "billing", Name: "nightly"}

// startScheduled starts a service with a schedule whose task fails at its first attempt. runs counts the tasks that succeed.
func startScheduled(t *testing.T, expression string) (service *errandtest.Service, runs *atomic.Int64) {
	runs = &atomic.Int64{}
	w := worker.New()
	worker.Handle(w, "report", "1", func(_ context.Context, job *worker.Job[int]) (int, error) {
		if job.Attempt == 1 {
			return 0, context.DeadlineExceeded
		}
		runs.Add(1)
		return 0, nil
	})
	service = errandtest.New(t, w)
	// Whatever the real time is, the test starts half-way between two ticks.
	service.Advance(service.Now().Truncate(24 * time.Hour).Add(36*time.Hour + 5*time.Minute).Sub(service.Now()))
	if _, _, err := service.Client.PutSchedule(t.Context(), nightly, task.ScheduleSpec{
		Cron: expression, Task: task.ScheduledTask{Queue: "default", Program: task.Program{ID: "report", Version: "1"}, Data: []byte("0")},
	}); err != nil {
		t.Fatal(err)
	}
	return service, runs
}

func TestAMonthOnTheClockGivesAMonthOfTicks(t *testing.T) {
	for name, pass := range map[string]func(*errandtest.Service) error{
		"RunFor": func(s *errandtest.Service) error { return s.RunFor(t.Context(), month) },
		"Advance": func(s *errandtest.Service) error {
			s.Advance(month)
			return s.RunUntilIdle(t.Context())
		},
	} {
		service, runs := startScheduled(t, "@daily")
		if err := pass(service); err != nil {
			t.Fatal(err)
		}
		if s, err := service.Client.Schedule(t.Context(), nightly); err != nil || runs.Load() != 30 || s.Skipped+s.Missed != 0 {
			t.Errorf("%s: %d tasks ran, and the schedule is %+v, %v", name, runs.Load(), s, err)
		}
	}
}

func TestAnOutageMissesTicksAndAScheduleDoesNotKeepTheServiceFromIdling(t *testing.T) {
	service, runs := startScheduled(t, "*/10 * * * *")
	service.Outage(month)
	if err := service.RunUntilIdle(t.Context()); err != nil {
		t.Fatal(err)
	}
	if s, err := service.Client.Schedule(t.Context(), nightly); err != nil || runs.Load() != 1 || s.Missed != 30*24*6-1 {
		t.Errorf("%d tasks ran, and the schedule is %+v, %v", runs.Load(), s, err)
	}
}
