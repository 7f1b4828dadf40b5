package stats

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

func TestEachEventIsCountedInItsIntervalAndSeries(t *testing.T) {
	w := newWorld(t)
	w.submit("acme", "export")
	w.pass(time.Minute)
	w.work(task.Outcome{Kind: task.OutcomeFailed, Error: "try again"})
	w.work(task.Outcome{Kind: task.OutcomeSnoozed})
	w.pass(time.Minute)
	w.work(success)
	failed := w.submit("globex", "resize")
	w.work(failure("no"))
	w.pass(time.Minute)
	w.retry(failed)
	w.cancel(failed)

	stats := w.stats(TrendQuery{Selection: Selection{Since: epoch}})
	var got []Counts
	for _, interval := range stats.Series[0].Intervals {
		got = append(got, countsOf(interval.Figures))
	}
	want := []Counts{{Submitted: 1}, {Retried: 1}, {Submitted: 1, Succeeded: 1, Failed: 1}, {Retried: 1, Cancelled: 1}}
	equal(t, "the minutes", fmt.Sprint(got), fmt.Sprint(want))
	equal(t, "the attempts that began", stats.Total.WaitMS.Count, 4)
	equal(t, "the attempts that ended", stats.Total.RunMS.Count, 4)
	equal(t, "the hour", countsOf(w.stats(TrendQuery{Step: time.Hour}).Total), countsOf(stats.Total))
	for by, want := range map[task.GroupBy]string{task.ByTenant: "globex acme", task.ByProgram: "resize export", task.ByQueue: "default"} {
		var keys []string
		for _, series := range w.stats(TrendQuery{GroupBy: by}).Series {
			keys = append(keys, series.Key)
		}
		equal(t, "the series, busiest first", strings.Join(keys, " "), want)
	}
}

func TestStepsAddNothingToALocalFeedAndTheirTaskIsCountedOnce(t *testing.T) {
	w := newWorld(t)
	w.submit("acme", "order")
	lease := w.claim()
	for i := range 20 {
		_, err := w.app.Tasks.StoreSteps(w.ctx, lease, []task.StepEntry{{Name: fmt.Sprint(i), Result: []byte("1")}})
		w.ok(err)
	}
	w.ok(w.app.Tasks.Settle(w.ctx, lease, success))
	changes := w.takeChanges()
	equal(t, "the changes: a submission, a claim and an end", len(changes.Items), 3)
	_, err := w.Fold(w.ctx, changes)
	w.ok(err)
	total := w.stats(TrendQuery{}).Total
	equal(t, "the counts", countsOf(total), Counts{Submitted: 1, Succeeded: 1})
	equal(t, "the attempts that began and ended", [2]int64{total.WaitMS.Count, total.RunMS.Count}, [2]int64{1, 1})
}

func TestMembersAreCountedOnlyWhenAskedFor(t *testing.T) {
	w := newWorld(t)
	w.fanOut(3, 2)
	w.work(success)
	w.work(failure("no"))
	w.work(success)
	equal(t, "tasks", countsOf(w.stats(TrendQuery{}).Total), Counts{Submitted: 1, Succeeded: 1})
	equal(t, "tasks and members", countsOf(w.stats(TrendQuery{Members: true}).Total), Counts{Submitted: 4, Succeeded: 3, Failed: 1})
	equal(t, "failure groups", len(w.groups(Selection{})), 0)
}

func TestCountsAreExactHoweverBatchesAreCutRepeatedOrFail(t *testing.T) {
	for seed := range uint64(20) {
		w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
		want := Counts{Submitted: 43}
		for range 40 {
			submitted := w.submit(fmt.Sprint("tenant", random.IntN(3)), "export")
			w.pass(time.Duration(random.IntN(100)) * time.Second)
			switch random.IntN(3) {
			case 0:
				w.work(success)
				want.Succeeded++
			case 1:
				w.work(failure("no"))
				want.Failed++
			default:
				w.work(failure("no"))
				w.retry(submitted)
				w.work(success)
				want.add(Counts{Failed: 1, Retried: 1, Succeeded: 1})
			}
		}
		for range 3 {
			w.submit("acme", "export")
		}

		// A write that fails may have landed. As in DynamoDB Streams, each record's changes are in one shard.
		errCut := errors.New("connection reset")
		flaky := w.serviceOn(porttest.Intercept(w.ports, func(_ context.Context, _ porttest.Call, do func() error) error {
			if random.IntN(10) > 0 {
				return do()
			}
			if random.IntN(2) == 0 {
				_ = do()
			}
			return errCut
		}))
		all := w.takeChanges()
		for shard := range byte(2) {
			items := slices.DeleteFunc(slices.Clone(all.Items), func(c port.Change) bool { return c.New.Key.Partition[len("task#")]%2 != shard })
			for next := 0; next < len(items); {
				end := min(next+1+random.IntN(20), len(items))
				if _, err := flaky.Fold(w.ctx, port.Changes{Stream: all.Stream, Shard: fmt.Sprint(shard), Items: items[next:end]}); err == nil {
					next = end
				}
				if random.IntN(4) == 0 {
					next = max(next-random.IntN(15), 0)
				}
			}
		}

		for _, step := range []time.Duration{time.Minute, time.Hour} {
			equal(t, fmt.Sprint("seed ", seed), countsOf(w.stats(TrendQuery{Selection: Selection{Since: epoch}, Step: step}).Total), want)
		}
		equal(t, "still failed", w.groups(Selection{})[0].Count, want.Failed-want.Retried)
		waiting, _ := w.waiting()
		equal(t, "waiting", waiting, 3)
	}
}

func TestPercentilesAreWithinTwoPercent(t *testing.T) {
	for _, count := range []int{1, 2, 10, 100, 1500} {
		w, random := newWorld(t), rand.New(rand.NewPCG(uint64(count), 0))
		var waits, runs []float64
		for i := range count {
			wait, run := math.Floor(math.Exp(random.Float64()*12)-1), math.Floor(math.Exp(random.NormFloat64()+7))
			w.submit(fmt.Sprint("tenant", i%5), "export")
			w.pass(time.Duration(wait) * time.Millisecond)
			lease := w.claim()
			w.pass(time.Duration(run) * time.Millisecond)
			w.ok(w.app.Tasks.Settle(w.ctx, lease, success))
			if waits, runs = append(waits, wait), append(runs, run); i%100 == 0 {
				w.ok(w.CatchUp(w.ctx))
			}
		}
		for _, step := range []time.Duration{time.Minute, time.Hour} {
			total := w.stats(TrendQuery{Selection: Selection{Since: epoch}, Step: step}).Total
			for got, measured := range map[*task.Percentiles][]float64{total.WaitMS: waits, total.RunMS: runs} {
				slices.Sort(measured)
				equal(t, "the count", got.Count, int64(count))
				for percent, estimate := range map[int]float64{50: got.P50, 95: got.P95, 99: got.P99} {
					if exact := measured[(percent*count+99)/100-1]; math.Abs(estimate-exact) > 0.02*exact {
						t.Errorf("of %d, p%d is %v, and was estimated as %v", count, percent, exact, estimate)
					}
				}
			}
		}
	}
}

func TestFailuresAreGroupedUntilTheyAreRetried(t *testing.T) {
	w := newWorld(t)
	var timedOut []task.Task
	for i := range 3 {
		w.pass(50 * time.Minute)
		timedOut = append(timedOut, w.submit("acme", "export"))
		w.work(failure(fmt.Sprintf("order %d: no reply from 10.0.0.%d", 1000+i, i)))
	}
	w.submit("acme", "resize")
	w.work(failure("order 7: no reply from 10.0.0.9"))

	groups := w.groups(Selection{})
	equal(t, "the groups", len(groups), 2)
	equal(t, "the largest", groups[0], task.FailureGroup{
		Group: groups[0].Group, Program: "export", Code: task.FailureHandler, Pattern: "order <n>: no reply from <n>", Count: 3,
		FirstSeen: epoch.Add(50 * time.Minute), LastSeen: w.now,
		Example: task.FailureExample{
			TaskID: timedOut[2].TaskID, TenantID: "acme", Namespace: "billing", Message: "order 1002: no reply from 10.0.0.2",
		},
	})
	// Whatever periods cover a stretch of time, its count is that of the list.
	for since := epoch; since.Before(w.now); since = since.Add(25 * time.Minute) {
		for until := since.Add(25 * time.Minute); until.Before(w.now.Add(time.Hour)); until = until.Add(25 * time.Minute) {
			listed, err := w.app.Tasks.List(w.ctx, tasks.Filter{Group: groups[0].Group, EndedSince: since, EndedUntil: until}, tasks.Paging{})
			w.ok(err)
			var counted int64
			for _, group := range w.groups(Selection{Since: since, Until: until, Program: "export"}) {
				counted += group.Count
			}
			equal(t, fmt.Sprint(since, until), counted, int64(len(listed.Items)))
		}
	}
	w.retry(timedOut[0])
	w.pass(4 * day)
	equal(t, "after a retry", w.groups(Selection{Since: epoch.Add(time.Minute)})[0].Count, 2)
	w.pass(w.backend.Retention)
	equal(t, "the groups of expired tasks", len(w.groups(Selection{Since: epoch})), 0)
}

func TestWaitingCountsTasksAndMembersThatAreDue(t *testing.T) {
	w := newWorld(t)
	expect := func(what string, count int64, oldest time.Duration) {
		t.Helper()
		gotCount, gotOldest := w.waiting()
		equal(t, what, fmt.Sprint(gotCount, gotOldest), fmt.Sprint(count, oldest))
	}
	expect("at first", 0, 0)
	first := w.submit("acme", "export")
	w.pass(10 * time.Second)
	second := w.submit("acme", "export")
	later := w.submitWith(w.submission("acme", "export"), tasks.Options{RunAt: epoch.Add(time.Hour)})
	w.pass(2 * time.Minute)
	w.app.Backend.Sweep(w.ctx)
	expect("after the sweeper has sent their messages again", 2, 130*time.Second)
	w.cancel(first)
	expect("after a cancel", 1, 2*time.Minute)
	w.cancel(second)
	w.pass(time.Hour)
	expect("once a delay is over", 1, 130*time.Second)
	w.cancel(later)

	fanOut := w.fanOut(100, 2)
	w.pass(time.Minute)
	expect("a fan-out", 100, time.Minute)
	w.work(success)
	w.claim()
	w.claim()
	expect("members without a slot", 97, time.Minute)
	w.cancel(fanOut)
	expect("a cancelled fan-out", 0, 0)
	w.pass(time.Hour)
	w.retry(first)
	w.pass(time.Second)
	expect("a retried task, from its retry", 1, time.Second)
}

func TestWorkScheduledFarAheadHidesNoBacklog(t *testing.T) {
	w := newWorld(t)
	for i := range 3 * maxBins {
		w.submitWith(w.submission("acme", "export"), tasks.Options{RunAt: epoch.Add(day + time.Duration(i)*time.Hour)})
		w.submit("acme", "export")
		w.pass(time.Second)
	}
	count, oldest := w.waiting()
	equal(t, "waiting", fmt.Sprint(count, oldest), fmt.Sprint(3*maxBins, 3*maxBins*time.Second))
	for range 3 * maxBins {
		w.claim()
	}
	count, _ = w.waiting()
	equal(t, "once all have started", count, 0)
}

func TestANewStreamForgetsTheWorkThatWaitedUnderTheOldOne(t *testing.T) {
	w := newWorld(t)
	w.submit("acme", "export")
	w.ok(w.CatchUp(w.ctx))
	w.claim()
	w.takeChanges() // The feed is off.
	w.submit("acme", "export")
	changes := w.takeChanges()
	changes.Stream = "another"
	_, err := w.Fold(w.ctx, changes)
	w.ok(err)
	count, _ := w.waiting()
	equal(t, "waiting", count, 1)
}

func TestTotalsStayExactWhenOneScopeHasMoreSeriesThanARecordHolds(t *testing.T) {
	const programs = 2000
	w := newWorld(t)
	for i := range programs {
		w.submit("acme", fmt.Sprintf("%0100d", i))
		w.work(failure(strings.Repeat("\x01\"é", 200)))
	}
	acme := Selection{Scope: tasks.Scope{TenantID: "acme"}}
	stats := w.stats(TrendQuery{Selection: acme, GroupBy: task.ByProgram})
	equal(t, "the total", countsOf(stats.Total), Counts{Submitted: programs, Failed: programs})
	equal(t, "the series", len(stats.Series), maxSeries+1)
	equal(t, "the rest", stats.Series[maxSeries].Total.Failed, programs-maxSeries)
	var failed int64
	for _, group := range w.groups(acme) {
		failed += group.Count
	}
	equal(t, "the groups' tasks", failed, programs)
}

func TestATaskThatOldWorkersDeclineWaitsForTheBusyNewOnes(t *testing.T) {
	w := newWorld(t)
	reasonAfterADecline := func() task.WaitReason {
		submitted := w.submit("acme", "new")
		_, err := w.app.Tasks.Poll(w.ctx, "default", 0, []task.Program{{ID: "old", Version: "1"}})
		w.ok(errors.Join(err, w.CatchUp(w.ctx)))
		found, err := w.app.Tasks.Get(w.ctx, tasks.Scope{}, submitted.TaskID, 0)
		w.ok(err)
		w.cancel(submitted)
		return found.WaitReason
	}
	equal(t, "with no new worker", reasonAfterADecline(), task.WaitUnknownProgram)
	w.submit("acme", "new")
	w.claim()
	equal(t, "with a busy one", reasonAfterADecline(), task.WaitWorker)
	w.pass(2 * day)
	equal(t, "long after it was last seen", reasonAfterADecline(), task.WaitUnknownProgram)
}

func TestAScopeIsListedWhileItHasTasks(t *testing.T) {
	w := newWorld(t)
	tenants := func() (names []string) {
		w.ok(w.CatchUp(w.ctx))
		for paging := (tasks.Paging{Limit: 1}); ; {
			page, err := w.Scopes.List(w.ctx, tasks.Scope{}, paging)
			w.ok(err)
			for _, scope := range page.Items {
				names = append(names, scope.TenantID)
			}
			if page.NextCursor == nil {
				return names
			}
			paging.Cursor = *page.NextCursor
		}
	}
	w.cancel(w.submit("acme corp", "export"))
	w.submit("acme", "export")
	equal(t, "at first", fmt.Sprintf("%q", tenants()), `["acme" "acme corp"]`)
	w.pass(w.backend.Retention + time.Hour)
	equal(t, "once one's task has expired", fmt.Sprintf("%q", tenants()), `["acme"]`)
	w.submit("acme corp", "export")
	equal(t, "once it has a new one", len(tenants()), 2)
}

func TestADamagedRecordDoesNotHoldUpTheFeed(t *testing.T) {
	w := newWorld(t)
	damaged := port.Record{Key: port.Key{Partition: "task#damaged", Sort: "-"}, Revision: "1", Value: []byte("\x01{")}
	w.ok(w.ports.Store.Put(w.ctx, port.Write{Record: damaged}))
	w.submit("acme", "export")
	equal(t, "submitted", w.stats(TrendQuery{}).Total.Submitted, 1)
}

func TestTheConstructsFilterPassesEveryRecordThatTheFoldReads(t *testing.T) {
	construct, err := os.ReadFile("../../../infra/stats.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range Followed {
		for _, pattern := range []string{fmt.Sprintf(`{"prefix":%q}`, key.Partition), fmt.Sprintf(`"sk":{"S":[%q]}`, key.Sort)} {
			if !strings.Contains(string(construct), pattern) {
				t.Errorf("the filter lacks %s", pattern)
			}
		}
	}
}
