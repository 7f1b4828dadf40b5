// Package rules decides what happens to tasks, members and leases. It has no
// clock, randomness or I/O: a rule changes a record in memory and says what
// must follow once that record is durable.
//
// The structs with JSON tags are stored format version 1. Each has an Unknown
// field, so that a rewrite keeps what a newer release added.
package rules

import "time"

// Time is a Unix time in milliseconds. Zero means none.
type Time int64

// At converts a time; the zero time gives zero.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// UTC converts back; zero gives the zero time.
func (t Time) UTC() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// Add returns the time d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns the time from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t-earlier) * time.Millisecond }

// Moment is the time at which a rule is applied, with the deployment's periods.
type Moment struct {
	Now Time
	// Grace is how long a process has to finish a step before the sweeper repeats it.
	Grace time.Duration
	// Retention is how long ended work is kept.
	Retention time.Duration
}

// AfterGrace is the deadline for a step that begins now.
func (m Moment) AfterGrace() Time { return m.Now.Add(m.Grace) }
