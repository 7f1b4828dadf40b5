package rowfile

import (
	"fmt"
	"math"
	"time"

	"github.com/errand/errand/shared/process"
)

// maxJump is how far a time may be from all those before it and still be plausible.
const maxJump = 30 * day

// The years 2001 to 2096, in seconds since 1970. A first time in this range, or in a thousand
// times this range, was probably written in seconds or milliseconds.
const leastSeconds, mostSeconds = 1e9, 4e9

// timeline tracks the watermark that the pipeline will have at each row of a file, to find late and implausible times.
type timeline struct {
	latenessUS *int64
	unit       Unit
	// watermarkUS is the least int64 until there is one.
	watermarkUS int64
	// The range of times so far, with the pipeline's watermark. It is empty at first.
	leastUS, mostUS int64
	now             time.Time
}

func newTimeline(options *Options) timeline {
	t := timeline{
		latenessUS: options.LatenessUS, unit: options.Unit, watermarkUS: math.MinInt64,
		leastUS: math.MaxInt64, mostUS: math.MinInt64, now: options.Now,
	}
	if w := options.WatermarkUS; w != nil {
		t.watermarkUS, t.leastUS, t.mostUS = *w, *w, *w
	}
	return t
}

// advance records the time of a row that is not late.
func (t *timeline) advance(us int64) {
	t.leastUS, t.mostUS = min(t.leastUS, us), max(t.mostUS, us)
	if t.latenessUS != nil && us >= math.MinInt64+*t.latenessUS {
		t.watermarkUS = max(t.watermarkUS, us-*t.latenessUS)
	}
}

// implausible says why a time is probably a mistake, or returns "". Of several such times in a row, it reports the first.
func (t *timeline) implausible(us int64) string {
	isFirst := t.leastUS > t.mostUS
	written := us / int64(math.Pow10(t.unit.places()))
	for unit, seconds := range map[Unit]int64{Seconds: written, Milliseconds: written / 1e3, Microseconds: written / 1e6} {
		if isFirst && unit.places() != t.unit.places() && seconds >= leastSeconds && seconds < mostSeconds {
			return fmt.Sprintf("%d looks like %s, but is read as %s: %s; see --time-unit", written, unit.name(), t.unit.name(), FormatTime(us))
		}
	}
	switch {
	case process.InFuture(us, t.now) && !process.InFuture(t.mostUS, t.now):
		return fmt.Sprintf("%s is more than a day in the future", FormatTime(us))
	case !isFirst && daysBetween(t.mostUS, us) > 0:
		return fmt.Sprintf("%s is %d days after the latest time so far, %s", FormatTime(us), daysBetween(t.mostUS, us), FormatTime(t.mostUS))
	case !isFirst && daysBetween(us, t.leastUS) > 0:
		return fmt.Sprintf("%s is %d days before the earliest time so far, %s", FormatTime(us), daysBetween(us, t.leastUS), FormatTime(t.leastUS))
	}
	return ""
}

// daysBetween is 0 unless later is more than maxJump after earlier.
func daysBetween(earlier, later int64) uint64 {
	if gap := uint64(later) - uint64(earlier); later > earlier && gap > uint64(maxJump/time.Microsecond) {
		return gap / uint64(day/time.Microsecond)
	}
	return 0
}
