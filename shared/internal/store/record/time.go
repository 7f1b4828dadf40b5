// Package record holds what the rules of every kind of record have in common:
// times, leases, the state of queue messages, and the Change that a rule returns.
//
// It has no clock, randomness or I/O. Structs with JSON tags are stored. Their
// Unknown fields keep, across a rewrite, the fields that a newer release added.
package record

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

// Earliest returns the earlier of two times. Zero stands for never, so the other one wins.
func Earliest(a, b Time) Time {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// Moment is the time at which a rule is applied, with the deployment's periods.
type Moment struct {
	Now Time
	// Grace is how long a process has to carry out an effect before the sweeper repeats it.
	Grace time.Duration
	// Retention is how long ended work is kept.
	Retention time.Duration
}

// AfterGrace is the deadline for an effect that begins now.
func (m Moment) AfterGrace() Time { return m.Now.Add(m.Grace) }
