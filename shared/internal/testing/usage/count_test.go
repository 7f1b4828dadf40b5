package usage

import (
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/tasks"
)

// figures holds counts by their unit.
type figures map[string]float64

// count returns what do used.
func (d *deployment) count(do func()) figures {
	d.meter.Take()
	d.used = figures{"requests": 0, "batches": 0, "log-bytes": 0, "table-bytes": 0}
	do()
	d.collect(1)
	return d.used
}

// collect adds the calls to AWS since it last ran, or with a sign of -1 takes them away.
func (d *deployment) collect(sign float64) {
	counts := d.meter.Take()
	for unit, n := range map[string]int{
		"write-units": counts.WriteUnits,
		"calls":       counts.TotalCalls(),
		"sends":       counts.Calls["SQS.SendMessage"] + counts.Calls["SQS.SendMessageBatch"],
		"s3-puts":     counts.Calls["S3.PutObject"] + counts.Calls["S3.ListObjectsV2"],
		"blob-bytes":  int(counts.BlobBytes),
		"s3-gets":     counts.Calls["S3.GetObject"],
	} {
		d.add(unit, sign*float64(n))
	}
	d.add("read-units", sign*counts.ReadUnits)
}

func (d *deployment) add(unit string, n float64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.used[unit] += n
}

// Write takes the functions' logs.
func (d *deployment) Write(line []byte) (int, error) {
	d.add("log-bytes", float64(len(line)))
	return len(line), nil
}

// sweep counts only what is due. A second sweep finds nothing, and shows what the idle month pays for anyway.
func (d *deployment) sweep(class durable.Class) {
	tasks.New(d.sweeper)
	for _, sign := range []float64{1, -1} {
		if report := d.sweeper.Sweep(d.tb.Context(), class); report.Errors > 0 || sign < 0 && report.Visited > 0 {
			d.tb.Errorf("a sweep reported %+v", report)
		}
		d.collect(sign)
	}
}
