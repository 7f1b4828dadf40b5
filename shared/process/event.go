package process

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// RowEvent is the data of the event that a hook sends for one output row. Row is a struct such as the Out of New.
// A task that the hook starts has the data task.Event[process.RowEvent[Row]].
type RowEvent[Row any] struct {
	PipelineID string `json:"pipeline_id"`
	Row        Row    `json:"row"`
}

// UnmarshalJSON reads the row as DecodeRow does, so its times may be time.Time.
func (e *RowEvent[Row]) UnmarshalJSON(data []byte) error {
	decoded, err := DecodeRow[plainRowEvent[Row]](data)
	*e = RowEvent[Row](decoded)
	return err
}

// MarshalJSON writes the row's times as integer microseconds, so that a workflow can pass the event on.
func (e RowEvent[Row]) MarshalJSON() ([]byte, error) {
	return jsonv2.Marshal(plainRowEvent[Row](e), timesAsMicroseconds, jsontext.PreserveRawStrings(true))
}

// plainRowEvent is RowEvent without its methods.
type plainRowEvent[Row any] RowEvent[Row]
