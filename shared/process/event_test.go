package process_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/errand/errand/shared/process"
)

func TestARowEventsTimesAreReadAndWrittenAsMicroseconds(t *testing.T) {
	const text = `{"pipeline_id":"p","row":{"ts":1767605400012345}}`
	var event process.RowEvent[struct {
		Time time.Time `json:"ts"`
	}]
	if err := json.Unmarshal([]byte(text), &event); err != nil || event.Row.Time.UnixMicro() != 1767605400012345 {
		t.Fatalf("got %+v, %v", event, err)
	}
	if again, err := json.Marshal(event); string(again) != text {
		t.Errorf("it is written as %s, %v", again, err)
	}
}
