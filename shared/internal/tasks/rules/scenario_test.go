package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// TestScenarios runs the files in testdata. Each line of a block is a command; see scenario.run.
// After each, the output has the time, the task, its deadline and the effects. Rewrite the output with -rewrite.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) (out string) {
			s := &scenario{m: record.Moment{Now: start, Grace: time.Minute, Retention: 24 * time.Hour}}
			s.t.Spec = work.Spec{
				TaskID:       "t",
				Nonce:        "n",
				RunID:        "run0",
				ProgramID:    "p",
				Version:      "1",
				MaxAttempts:  2,
				RetryDelayMS: 5000,
				TimeoutMS:    300_000,
			}
			for line := range strings.Lines(d.Input) {
				words := append(strings.Fields(line), "", "")
				change, err := s.run(words[0], words[1], words[2])
				out += fmt.Sprintf("%-28s %s\n", strings.TrimSpace(line), s.describe(change, err))
			}
			return out
		})
	})
}

const start = record.Time(1_000_000)

type scenario struct {
	t            rules.Task
	m            record.Moment
	claims, runs int
}

func duration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}

func (s *scenario) newRun() string {
	s.runs++
	return fmt.Sprint("run", s.runs)
}

func (s *scenario) run(command, a, b string) (record.Change, error) {
	t, m, lease := &s.t, s.m, fmt.Sprint(s.claims)
	switch command {
	case "start": // [delay]
		t.RunAt = m.Now.Add(duration(a))
		return t.Start(m, &work.Payload{Inline: []byte("1")}), nil
	case "pass": // duration; the sweeper then looks
		s.m.Now = m.Now.Add(duration(a))
		return t.OnDeadline(s.m), nil
	case "claim":
		s.claims++
		return t.Claim(m, fmt.Sprint(s.claims), "", 30*time.Second), nil
	case "beat": // [the checkpoint's blob]
		if a != "" {
			return t.Beat(m, lease, &work.Payload{Blob: a, Unshared: true}), nil
		}
		return t.Beat(m, lease, nil), nil
	case "early": // message number
		return t.Postpone(m, a, t.NotBefore), nil
	case "decline": // message number
		return t.Decline(m, a, true), nil
	case "settle": // kind, then a delay, "final" or "stale"
		o := rules.Outcome{Outcome: task.Outcome{Kind: task.OutcomeKind(a), DelayMS: duration(b).Milliseconds(), Final: b == "final"}}
		o.Payload, o.NewRunID = &work.Payload{Inline: []byte("2")}, s.newRun()
		o.Plan = &fanout.Plan{Spec: t.Spec, ID: "f", Count: 1, MaxConcurrency: 1, Mode: task.All}
		if b == "stale" {
			lease = "stale"
		}
		return t.Settle(m, lease, o)
	case "member": // the state in which the only member ends
		lane := &fanout.Lane{Plan: t.FanOut.Plan}
		lane.Fill(map[int]bool{0: false})
		lane.Free(0, task.State(a))
		return t.MergeLanes(m, lane), nil
	case "cancel":
		return t.Cancel(m), nil
	case "retry": // ["fresh"]
		if refusal := t.RetryRefusal(a == "fresh", false); refusal != nil {
			return record.Change{}, refusal
		}
		return t.Retry(m, rules.Retry{Retry: task.Retry{Fresh: a == "fresh"}, NewRunID: s.newRun()})
	default:
		return record.Change{}, fmt.Errorf("unknown command %q", command)
	}
}

func (s *scenario) describe(change record.Change, err error) string {
	if err != nil {
		return err.Error()
	}
	if !change.Write && change.Effects == nil {
		return "no change"
	}
	out := fmt.Sprintf("%s, spent %d", s.t.State, s.t.Spent)
	if failure := s.t.Failure(); failure != nil {
		out += ", error " + string(failure.Code)
	}
	if s.t.Due != 0 {
		out += fmt.Sprint(", due in ", s.t.Due.Sub(s.m.Now))
	}
	for _, effect := range change.Effects {
		out += "; " + strings.TrimSpace(string(effect.Kind)+" "+effect.Blob)
		if effect.Kind == record.DispatchEffect {
			out += fmt.Sprintf(" message %d after %v", s.t.Message, effect.Delay)
		}
	}
	return out
}
