package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/task"
)

// progressLine notes each report and outcome with its time. Its first report fails.
type progressLine struct {
	Line
	began  time.Time
	events []string
}

func (l *progressLine) ReportProgress(_ context.Context, p task.Progress) error {
	if l.events = append(l.events, fmt.Sprint(time.Since(l.began), " ", p.Done, " ", len(p.Message))); len(l.events) == 1 {
		return errors.New("connection reset")
	}
	return nil
}

func (l *progressLine) Settle(_ context.Context, outcome task.Outcome) error {
	l.events = append(l.events, string(outcome.Kind))
	return nil
}

func (*progressLine) Watch() (<-chan struct{}, func()) { return nil, func() {} }

func TestAChangeOfProgressIsSentWithinASecondAndBeforeTheOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, line := NewWorker(Settings{Queue: "default"}), &progressLine{began: time.Now()}
		w.HandleAny(func(_ context.Context, a *Attempt) task.Outcome {
			for done := range int64(30) {
				a.SetProgress(task.Progress{Done: done})
				time.Sleep(70 * time.Millisecond)
			}
			for range 5 {
				a.SetProgress(task.Progress{Done: 29})
				time.Sleep(time.Second)
			}
			a.SetProgress(task.Progress{Done: 30, Message: "x" + strings.Repeat("é", 200)})
			return task.Outcome{Kind: task.OutcomeSucceeded}
		})
		w.run(t.Context(), &Attempt{Claim: &task.Claim{AttemptTimeoutMS: 60_000}, Line: line, Log: slog.New(slog.DiscardHandler), Now: time.Now})
		const want = "0s 0 0, 800ms 11 0, 1.6s 22 0, 2.4s 29 0, 7.1s 30 255, succeeded"
		if got := strings.Join(line.events, ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
