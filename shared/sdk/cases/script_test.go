package cases

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/shared/task"
	"github.com/errand/errand/shared/worker"
)

// op is one operation of a script. README.md says what each does.
type op struct {
	Op      string          `json:"op"`
	Name    string          `json:"name,omitzero"`
	Value   json.RawMessage `json:"value,omitzero"`
	Fail    string          `json:"fail,omitzero"`
	Times   int             `json:"times,omitzero"`
	MS      int64           `json:"ms,omitzero"`
	Signal  string          `json:"signal,omitzero"`
	Target  string          `json:"target,omitzero"`
	Ops     []op            `json:"ops,omitzero"`
	Items   [][]op          `json:"items,omitzero"`
	Length  bool            `json:"length,omitzero"`
	Catch   bool            `json:"catch,omitzero"`
	Swallow bool            `json:"swallow,omitzero"`
}

type job = worker.Job[[]op]

var scriptProgram = task.Program{ID: "script", Version: "1"}

// interpreter remembers the effect key of each run of a name, by task id and name.
type interpreter struct {
	mu   sync.Mutex
	runs map[string][]string
}

func (in *interpreter) keysOf(j *job, name string, add ...string) []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.runs[j.TaskID+name] = append(in.runs[j.TaskID+name], add...)
	return slices.Clone(in.runs[j.TaskID+name])
}

func (in *interpreter) hasSeen(key string) (seen bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, keys := range in.runs {
		seen = seen || slices.Contains(keys, key)
	}
	return seen
}

func (in *interpreter) script(ctx context.Context, j *job) (values []any, err error) {
	for _, o := range j.Data {
		value, err := in.do(ctx, j, o)
		if failure, stored := errors.AsType[*task.Failure](err); stored && o.Catch {
			value = failure.Code
		} else if err != nil && !o.Swallow {
			return nil, err
		}
		if text, _ := value.(string); o.Length {
			value = len(text)
		}
		values = append(values, value)
	}
	return values, nil
}

func (in *interpreter) act(ctx context.Context, j *job, o op, key string) (any, error) {
	count, planned := len(in.keysOf(j, o.Name, key)), errors.New("planned failure")
	switch {
	case o.Fail != "" && (o.Times == 0 || count <= o.Times):
		return nil, map[string]error{
			"retryable": planned, "permanent": worker.Permanent(planned), "final": worker.Final(planned),
			"retry_after": worker.RetryAfter(planned, 0), "snooze": worker.Snooze(0),
		}[o.Fail]
	case o.Value != nil:
		return o.Value, nil
	case o.Ops != nil:
		return in.do(ctx, j, o.Ops[0])
	default:
		return count, nil
	}
}

func (in *interpreter) do(ctx context.Context, j *job, o op) (value any, err error) {
	switch o.Op {
	case "value":
		return o.Value, nil
	case "nan":
		return math.NaN(), nil
	case "text":
		return strings.Repeat("x", o.Times), nil
	case "act":
		return in.act(ctx, j, o, j.EffectKey)
	case "runs":
		return len(in.keysOf(j, o.Name)), nil
	case "keys":
		return len(slices.Compact(in.keysOf(j, o.Name))), nil
	case "save":
		return nil, j.SaveCheckpoint(ctx, o.Value)
	case "load":
		_, err = j.LoadCheckpoint(&value)
		return value, err
	case "hold":
		<-ctx.Done()
		return nil, ctx.Err()
	case "continue":
		return nil, worker.Continue(o.Ops)
	case "reverses":
		return []any{j.Reverses.Step, j.Reverses.Result, in.hasSeen(j.Reverses.EffectKey)}, nil
	default:
		return in.doStep(ctx, j, o)
	}
}

func (in *interpreter) doStep(ctx context.Context, j *job, o op) (any, error) {
	switch o.Op {
	case "detach":
		_, err := worker.Detach(ctx, j, o.Name, scriptProgram, o.Ops)
		return nil, err
	case "undo":
		return nil, worker.Undo(ctx, j, o.Name, scriptProgram, o.Ops, worker.Reverses(o.Target))
	case "withdraw":
		return nil, worker.Withdraw(ctx, j, o.Name, o.Target)
	case "fan_out":
		counts, err := worker.FanOutStep(ctx, j, o.Name, scriptProgram, o.Items, worker.FanOutOptions{Mode: task.AllSettled})
		return []any{counts.State, counts.Succeeded, counts.Failed}, err
	case "members":
		var results []any
		for member, err := range worker.StepMembers[any](ctx, j, o.Name) {
			if err != nil {
				return nil, err
			}
			results = append(results, member.Value)
		}
		return results, nil
	case "all", "first":
		return in.sideBySide(ctx, j, o)
	default:
		_, wait := in.start(ctx, j, o)
		return wait()
	}
}

func (in *interpreter) sideBySide(ctx context.Context, j *job, o op) (any, error) {
	var futures []worker.AnyFuture
	var waits []func() (any, error)
	for number := range max(o.Times, 1) {
		for _, inner := range o.Ops {
			if o.Times > 0 {
				inner.Name += fmt.Sprint(number)
			}
			future, wait := in.start(ctx, j, inner)
			futures, waits = append(futures, future), append(waits, wait)
		}
	}
	if o.Op == "first" {
		return worker.First(ctx, j, o.Name, futures...)
	}
	values, err := make([]any, len(o.Ops)), worker.All(ctx, futures...)
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = waits[i]()
	}
	return values, err
}

func (in *interpreter) start(ctx context.Context, j *job, o op) (_ worker.AnyFuture, wait func() (any, error)) {
	var future *worker.Future[any]
	switch o.Op {
	case "sleep":
		sleep := worker.StartSleep(ctx, j, o.Name, time.Duration(o.MS)*time.Millisecond)
		return sleep, func() (any, error) { return nil, worker.All(ctx, sleep) }
	case "wait_for":
		timeout := cmp.Or(time.Duration(o.MS)*time.Millisecond, worker.Forever)
		future = worker.StartAwait[any](ctx, j, o.Name, timeout, worker.SignalName(cmp.Or(o.Signal, o.Name)))
	case "call":
		future = worker.StartCall[any](ctx, j, o.Name, scriptProgram, o.Ops)
	default:
		future = worker.StartStep(ctx, j, o.Name, func(ctx context.Context, key string) (any, error) { return in.act(ctx, j, o, key) })
	}
	return future, func() (any, error) { return future.Wait(ctx) }
}
