package record

import (
	"testing"
	"time"
)

func TestWorkThatWasDeclinedAFewTimesInABacklogIsOfferedAgainSoon(t *testing.T) {
	var d Dispatch
	m := Moment{Now: 1}
	for range 4 {
		change, _ := d.Decline(m, "", false)
		if delay := change.Effects[0].Delay; delay > 2*time.Second {
			t.Errorf("decline %d delays the work by %v", d.Declined.Count, delay)
		}
		m.Now = m.Now.Add(5 * time.Minute)
	}
}
