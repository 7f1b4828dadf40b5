package stats

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"time"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

const (
	// maxPeriods bounds both the intervals of a series, and the records of one shard that a question reads.
	maxPeriods = 1500
	maxSeries  = 100
	// maxIntervals bounds the intervals of all series, which keeps a reply within Lambda's 6 MB.
	maxIntervals = 9000
)

// trendEvent is something to count, something that was measured, or both.
type trendEvent struct {
	subject Subject
	counts  Counts
	measure measure
	took    time.Duration
}

// trendCell is what happened to one subject in one period.
type trendCell struct {
	Subject
	Counts
	Wait []byte `json:"wait,omitempty"`
	Run  []byte `json:"run,omitempty"`
}

func (c trendCell) bytes() int { return base64.StdEncoding.EncodedLen(len(c.Wait) + len(c.Run)) }

// addTrends is the rule that adds events to the period's record.
func (id periodID) addTrends(p *period[trendCell], events []trendEvent) (err error) {
	cells, tallies := map[Subject]trendCell{}, map[Subject]*tally{}
	for _, c := range p.Cells {
		cells[c.Subject] = c
	}
	for _, event := range events {
		if tallies[event.subject] == nil {
			tallies[event.subject] = &tally{}
		}
		tallies[event.subject].addEvent(event)
	}
	for subject, t := range tallies {
		err = cmp.Or(err, t.addCell(cells[subject]))
		cells[subject] = t.cell()
	}
	fit(cells, func(into, from trendCell) trendCell {
		var sum tally
		err = cmp.Or(err, sum.addCell(into), sum.addCell(from))
		return sum.cell()
	})
	p.Start, p.ExpiresAt, p.Cells = id.start, id.expiry(), nil
	for _, subject := range slices.SortedFunc(maps.Keys(cells), compareSubjects) {
		c := cells[subject]
		c.Subject = subject
		p.Cells = append(p.Cells, c)
	}
	return err
}

// TrendQuery asks for statistics. The default period is the last hour.
type TrendQuery struct {
	Selection
	// Step is whole minutes, or zero for one that suits the period.
	Step    time.Duration
	GroupBy task.GroupBy
	// Members counts the members of fan-outs as well as tasks.
	Members bool
}

func (q TrendQuery) seriesKey(s Subject) string {
	switch q.GroupBy {
	case task.ByQueue:
		return s.Queue
	case task.ByProgram:
		return s.Program
	case task.ByTenant:
		return s.TenantID
	default:
		return ""
	}
}

// plan returns the periods that answer the query, and its step.
func (q TrendQuery) plan(now record.Time) (s stretch, step time.Duration, err error) {
	since, until, err := q.bounds(now, time.Hour)
	if err != nil {
		return s, 0, err
	}
	switch step = q.Step; {
	case step != 0:
	case now.Sub(since) > minutes.keep || until.Sub(since) > 7*time.Hour:
		step = time.Hour
	case until.Sub(since) > 2*time.Hour:
		step = 5 * time.Minute
	default:
		step = time.Minute
	}
	s = stretch{resolution: minutes, since: floor(since, step), until: ceil(until, step)}
	if step%time.Hour == 0 {
		s.resolution = hours
	}
	switch refuse := task.ErrInvalidInput.Problemf; {
	case since < now.Add(-s.keep-time.Hour):
		return s, 0, refuse("since is too long ago: steps of whole hours reach back %d days, and others %d", hours.keep/day, minutes.keep/day)
	case s.until > s.since.Add(maxPeriods*s.length):
		return s, 0, refuse("the period is too long: with a step of %v it may cover %d hours", step, maxPeriods*s.length/time.Hour)
	default:
		return s, step, nil
	}
}

// series is the tallies of one series, by interval. Those in which nothing happened are left out.
type series struct {
	key       string
	weight    int64
	intervals map[record.Time]*tally
}

func (s *series) at(start record.Time) *tally {
	if s.intervals[start] == nil {
		s.intervals[start] = &tally{}
	}
	return s.intervals[start]
}

// Trends returns what happened in each interval of a period.
func (s *Service) Trends(ctx context.Context, q TrendQuery) (task.Stats, error) {
	periods, step, err := q.plan(s.backend.Moment().Now)
	if err == nil {
		err = s.Require(ctx, "statistics")
	}
	if err != nil {
		return task.Stats{}, err
	}
	found := map[string]*series{}
	seriesFor := func(key string) *series {
		if found[key] == nil {
			found[key] = &series{key: key, intervals: map[record.Time]*tally{}}
		}
		return found[key]
	}
	if q.GroupBy == "" {
		seriesFor("")
	}
	err = readPeriods(ctx, s.backend, s.trends, kindTrend, q.Scope, []stretch{periods}, func(p *period[trendCell]) (err error) {
		for _, c := range p.Cells {
			if q.covers(c.Subject) && (q.Members || !c.Members) {
				one := seriesFor(q.seriesKey(c.Subject))
				one.weight += c.weight()
				err = cmp.Or(err, one.at(floor(p.Start, step)).addCell(c))
			}
		}
		return err
	})
	if err != nil {
		return task.Stats{}, err
	}

	busiestFirst := func(a, b *series) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.key, b.key)) }
	named := slices.DeleteFunc(slices.SortedFunc(maps.Values(found), busiestFirst), func(one *series) bool { return one.key == "" })
	room := min(len(named), maxSeries, maxIntervals/int(periods.until.Sub(periods.since)/step)-1)
	for _, one := range named[room:] {
		for start, t := range one.intervals {
			seriesFor("").at(start).addTally(t)
		}
	}
	if named = named[:room]; found[""] != nil {
		named = append(named, found[""])
	}
	return describe(named, periods, step, q.GroupBy), nil
}

func describe(all []*series, periods stretch, step time.Duration, by task.GroupBy) task.Stats {
	stats := task.Stats{Since: periods.since.UTC(), Until: periods.until.UTC(), StepMS: step.Milliseconds(), GroupBy: by}
	var total tally
	for _, one := range all {
		var sum tally
		described := task.Series{Key: one.key}
		for start := periods.since; start < periods.until; start = start.Add(step) {
			t := one.at(start)
			sum.addTally(t)
			described.Intervals = append(described.Intervals, task.Interval{Start: start.UTC(), Figures: t.figures()})
		}
		total.addTally(&sum)
		described.Total = sum.figures()
		stats.Series = append(stats.Series, described)
	}
	stats.Total = total.figures()
	return stats
}
