package stats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/task"
)

// A new table has four shards, and Lambda takes a batch from each every 30 seconds. At 100 tasks a second that is 750 tasks a batch.
const (
	streamShards  = 4
	tasksPerBatch = 750
	batchEvery    = 30 * time.Second / streamShards
)

// load is tasks of some tenants and programs, of which one in fifty fails. Their times spread over orders of magnitude.
type load struct {
	*world
	random            *rand.Rand
	tenants, programs int
	batches           int
}

func newLoad(t testing.TB, tenants, programs int) *load {
	return &load{world: newWorld(t), random: rand.New(rand.NewPCG(1, 0)), tenants: tenants, programs: programs}
}

// batch runs some tasks, and returns their changes as the next shard's batch.
func (l *load) batch(count int) port.Changes {
	start := l.now
	spread := func() time.Duration { return time.Duration(math.Exp(l.random.NormFloat64()*1.5+5)) * time.Millisecond }
	for i := range count {
		l.now = start.Add(batchEvery * time.Duration(i) / time.Duration(count))
		l.submit(fmt.Sprint("tenant-", l.random.IntN(l.tenants)), fmt.Sprint("program-", l.random.IntN(l.programs)))
		l.pass(spread())
		lease, outcome := l.claim(), success
		if l.pass(spread()); l.random.IntN(50) == 0 {
			outcome = failure(fmt.Sprintf("order %d: the payment service did not answer", i))
		}
		l.ok(l.app.Tasks.Settle(l.ctx, lease, outcome))
	}
	l.now, l.batches = start.Add(batchEvery), l.batches+1
	changes := l.takeChanges()
	changes.Shard = fmt.Sprintf("shardId-%020d-0123abcd", l.batches%streamShards)
	return changes
}

// fold folds so many batches of so many tasks, and returns what that used.
func (l *load) fold(batches, count int) porttest.Counts {
	l.usage.Reset()
	for range batches {
		_, err := l.Fold(l.ctx, l.batch(count))
		l.ok(err)
	}
	return l.usage.Counts()
}

// overview asks what the console's first page does, and returns what that used.
func (l *load) overview() porttest.Counts {
	l.usage.Reset()
	l.stats(TrendQuery{GroupBy: task.ByProgram})
	l.groups(Selection{})
	l.waiting()
	_, err := l.Scopes.List(l.ctx, tasks.Scope{}, tasks.Paging{})
	l.ok(err)
	return l.usage.Counts()
}

func TestAFoldTakesFarLessThanAWriteATask(t *testing.T) {
	const batches = 4
	used := newLoad(t, 20, 5).fold(batches, tasksPerBatch)
	// At $0.625 a million, 0.4 write units a task leave $0.10 of the $0.35 for reads and Lambda.
	if perTask := float64(used.WriteUnits) / (batches * tasksPerBatch); perTask > 0.4 {
		t.Errorf("a task takes %.2f write units", perTask)
	}
}

func TestTheOverviewsCallsDoNotGrowWithTheTasks(t *testing.T) {
	few, many := newLoad(t, 3, 2), newLoad(t, 3, 2)
	few.fold(2, 10)
	many.fold(2, 1000)
	equal(t, "calls", many.overview().TotalCalls(), few.overview().TotalCalls())
	equal(t, "index entries read", many.overview().EntriesRead, 0)
}

// BenchmarkFold counts what a task adds to the bill, over the last minutes of a quarter of an hour at 100 tasks a second.
func BenchmarkFold(b *testing.B) {
	for _, tenants := range []int{1, 20, 1000} {
		b.Run(fmt.Sprint(tenants, "_tenants"), func(b *testing.B) {
			const warmUp, batches = 96, 24
			l := newLoad(b, tenants, 5)
			l.fold(warmUp, tasksPerBatch)
			used := l.fold(batches, tasksPerBatch)
			for unit, total := range map[string]float64{
				"write-units": float64(used.WriteUnits), "read-units": used.ReadUnits, "calls": float64(used.TotalCalls()), "batches": batches,
			} {
				b.ReportMetric(total/(batches*tasksPerBatch), unit)
			}
		})
	}
}

// BenchmarkOverview counts the overview's reads after b.N tasks at 100 a second. To save memory, tasks are dropped once they are counted.
func BenchmarkOverview(b *testing.B) {
	l := newLoad(b, 20, 5)
	for done := 0; done < b.N; done += tasksPerBatch {
		changes := l.batch(tasksPerBatch)
		_, err := l.Fold(l.ctx, changes)
		l.ok(err)
		for _, change := range changes.Items {
			_ = l.ports.Store.Delete(l.ctx, change.New.Key, change.New.Revision) // Only a task's last revision matches.
		}
		l.takeChanges()
	}
	used := l.overview()
	b.ReportMetric(float64(used.TotalCalls()), "calls")
	b.ReportMetric(used.ReadUnits, "read-units")
	b.ReportMetric(float64(used.RecordsRead), "records")
}
