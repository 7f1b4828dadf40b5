package cron

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

// changingZones all change their clocks in 2027: by 30 minutes, by two hours, at midnight, at odd offsets, and in either hemisphere.
var changingZones = strings.Fields(`Europe/Berlin Europe/London Europe/Dublin Europe/Helsinki Europe/Lisbon Atlantic/Azores
	America/New_York America/Chicago America/Los_Angeles America/St_Johns America/Havana America/Santiago America/Nuuk
	America/Adak America/Miquelon Pacific/Easter Pacific/Auckland Pacific/Chatham Pacific/Norfolk Australia/Sydney
	Australia/Adelaide Australia/Lord_Howe Antarctica/Troll Africa/Cairo Asia/Beirut Asia/Jerusalem`)

// model is a random expression, with what it means. It shares no code with the parser.
type model struct {
	text   [5]string
	values [5]func(wall time.Time) bool
}

func randomModel(r *rand.Rand, near time.Time) (m model) {
	parts := [5]struct {
		low, high, near int
		of              func(time.Time) int
	}{
		{0, 59, 15 * r.IntN(4), time.Time.Minute},
		{0, 23, (near.Hour() + 22 + r.IntN(4)) % 24, time.Time.Hour},
		{1, 31, near.Day(), time.Time.Day},
		{1, 12, int(near.Month()), func(t time.Time) int { return int(t.Month()) }},
		{0, 6, int(near.Weekday()), func(t time.Time) int { return int(t.Weekday()) }},
	}
	for i, p := range parts {
		other, step, nth := p.low+r.IntN(p.high-p.low+1), 1+r.IntN(4), (near.Day()+6)/7
		first, last := min(p.near, other), max(p.near, other)
		var holds func(n int, wall time.Time) bool
		switch form := r.IntN(6 + 6*min(i/2, 1)); {
		case form == 0:
			m.text[i], holds = fmt.Sprintf("*/%d", step), func(n int, _ time.Time) bool { return (n-p.low)%step == 0 }
		case form <= 2:
			m.text[i], holds = fmt.Sprint(p.near), func(n int, _ time.Time) bool { return n == p.near }
		case form == 3:
			m.text[i], holds = fmt.Sprintf("%d,%d", p.near, other), func(n int, _ time.Time) bool { return n == p.near || n == other }
		case form == 4:
			m.text[i] = fmt.Sprintf("%d-%d/%d", first, last, step)
			holds = func(n int, _ time.Time) bool { return n >= first && n <= last && (n-first)%step == 0 }
		case form == 6 && i == 2:
			m.text[i], holds = "L", func(n int, wall time.Time) bool { return n == daysInMonth(wall) }
		case form == 6 && i == 4:
			m.text[i] = fmt.Sprintf("%dL", p.near)
			holds = func(n int, wall time.Time) bool { return n == p.near && wall.Day()+7 > daysInMonth(wall) }
		case form == 7 && i == 4:
			m.text[i] = fmt.Sprintf("%d#%d", p.near, nth)
			holds = func(n int, wall time.Time) bool { return n == p.near && wall.Day() > 7*(nth-1) && wall.Day() <= 7*nth }
		default:
			m.text[i], holds = "*", func(int, time.Time) bool { return true }
		}
		m.values[i] = func(wall time.Time) bool { return holds(p.of(wall), wall) }
	}
	return m
}

func daysInMonth(t time.Time) int {
	return time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func (m *model) matches(wall time.Time) bool {
	if !m.values[0](wall) || !m.values[1](wall) || !m.values[3](wall) {
		return false
	}
	if m.text[2][0] == '*' || m.text[4][0] == '*' {
		return m.values[2](wall) && m.values[4](wall)
	}
	return m.values[2](wall) || m.values[4](wall)
}

// walk is the oracle. Like a cron daemon, it wakes every minute and looks at the clock. It returns the minutes at which it fires.
func (m *model) walk(walls []time.Time) (fired []int) {
	wildcard, latest := m.text[0][0] == '*' || m.text[1][0] == '*', walls[0]
	for minute := 1; minute < len(walls); minute++ {
		fires := wildcard && m.matches(walls[minute])
		for !wildcard && latest.Before(walls[minute]) {
			latest = latest.Add(time.Minute)
			fires = fires || m.matches(latest)
		}
		if fires {
			fired = append(fired, minute)
		}
	}
	return fired
}

// wallOf returns what a zone's clocks show, as a time in UTC.
func wallOf(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
}

func changesIn2027(zone *time.Location) (changes []time.Time) {
	for t := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).In(zone); t.Year() <= 2027; t = t.Add(time.Hour) {
		if wallOf(t.Add(time.Hour)).Sub(wallOf(t)) != time.Hour {
			changes = append(changes, t.Add(time.Hour))
		}
	}
	return changes
}

func TestTicksAgreeWithAWalkMinuteByMinuteAcrossEveryClockChangeOf2027(t *testing.T) {
	const expressionsEach, minutes = 60, 2 * 24 * 60
	r, compared := rand.New(rand.NewPCG(2027, 1)), 0
	for _, name := range changingZones {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		changes := changesIn2027(zone)
		if len(changes) < 2 {
			t.Errorf("%s changes its clocks %d times", name, len(changes))
		}
		for _, change := range changes {
			instants, walls := make([]time.Time, minutes), make([]time.Time, minutes)
			for i := range instants {
				instants[i] = change.Add(time.Duration(i-minutes/2) * time.Minute)
				walls[i] = wallOf(instants[i])
			}
			for range expressionsEach {
				compared += compareWithWalk(t, r, randomModel(r, change), name, instants, walls)
			}
		}
	}
	t.Logf("compared %d ticks in %d zones", compared, len(changingZones))
	if compared < 100_000 {
		t.Errorf("only %d ticks were compared", compared)
	}
}

func compareWithWalk(t *testing.T, r *rand.Rand, m model, zone string, instants, walls []time.Time) (compared int) {
	t.Helper()
	expression, fired := strings.Join(m.text[:], " "), m.walk(walls)
	timetable, err := Parse(expression, zone)
	if err != nil {
		if len(fired) > 0 || !strings.Contains(err.Error(), "never fires") {
			t.Fatalf("%s in %s: %v", expression, zone, err)
		}
		return 0
	}
	// Each tick must lead to the next, and so must any instant near the change, such as one in a repeated hour.
	starts := append([]int{0}, fired...)
	for range 20 {
		starts = append(starts, len(instants)/2-150+r.IntN(300))
	}
	for _, start := range starts {
		after := instants[start].Add(time.Duration(r.IntN(2)*r.IntN(60_000)) * time.Millisecond)
		got := timetable.Next(after)
		if next, _ := slices.BinarySearch(fired, start+1); next < len(fired) && !got.Equal(instants[fired[next]]) {
			t.Fatalf("%s in %s after %v: got %v, want %v", expression, zone, after, got, instants[fired[next]])
		} else if next == len(fired) && !got.After(instants[len(instants)-1]) {
			t.Fatalf("%s in %s after %v: got %v, at which the walk does not fire", expression, zone, after, got)
		}
	}
	return len(fired)
}
