package rowfile

import (
	"fmt"
	"math"
	"time"
)

// maxJump is how far a time may be from all those before it and still be plausible.
const maxJump = 30 * day

// The years 2001 to 2096 in seconds. Read as microseconds, they and their milliseconds fall in January 1970.
const leastSeconds, mostSeconds = 1e9, 4e9

// timeline follows event time through a file as the pipeline will.
type timeline struct {
	latenessUS *int64
	// watermarkUS is the least int64 until there is one.
	watermarkUS int64
	// The range of times so far, with the pipeline's watermark. It is empty at first.
	leastUS, mostUS int64
	// futureUS is the latest time that the clock makes plausible.
	futureUS int64
}

func newTimeline(options *Options) timeline {
	t := timeline{
		latenessUS: options.LatenessUS, watermarkUS: math.MinInt64,
		leastUS: math.MaxInt64, mostUS: math.MinInt64, futureUS: options.Now.Add(day).UnixMicro(),
	}
	if w := options.WatermarkUS; w != nil {
		t.watermarkUS, t.leastUS, t.mostUS = *w, *w, *w
	}
	return t
}

// pass takes in a row that is not late.
func (t *timeline) pass(us int64) {
	t.leastUS, t.mostUS = min(t.leastUS, us), max(t.mostUS, us)
	if t.latenessUS != nil && us >= math.MinInt64+*t.latenessUS {
		t.watermarkUS = max(t.watermarkUS, us-*t.latenessUS)
	}
}

// doubt says why a time is implausible, if it is. Only the first of a run of such times is.
func (t *timeline) doubt(us int64) string {
	isFirst := t.leastUS > t.mostUS
	switch {
	case us > t.futureUS && t.mostUS <= t.futureUS:
		return fmt.Sprintf("%s is more than a day in the future", FormatTime(us))
	case isFirst && us >= leastSeconds && us < mostSeconds:
		return fmt.Sprintf("%d looks like seconds, but is read as microseconds: %s", us, FormatTime(us))
	case isFirst && us/1000 >= leastSeconds && us/1000 < mostSeconds:
		return fmt.Sprintf("%d looks like milliseconds, but is read as microseconds: %s", us, FormatTime(us))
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
