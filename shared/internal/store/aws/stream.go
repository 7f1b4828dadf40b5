package aws

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/store/port"
)

// streamEvent is what Lambda gives a function from DynamoDB Streams. The shard's id is needed to recognise
// a batch that is delivered twice, and Lambda sends it only if the event source has a tumbling window.
type streamEvent struct {
	Stream  string `json:"eventSourceARN"`
	Shard   string `json:"shardId"`
	Records []struct {
		Change struct {
			Keys struct {
				Partition streamText `json:"pk"`
				Sort      streamText `json:"sk"`
			}
			OldImage, NewImage streamImage
			SequenceNumber     string
		} `json:"dynamodb"`
	}
}

type streamText struct{ S string }

// streamImage is an item before or after a change. It is empty if there was none.
type streamImage struct {
	Revision streamText         `json:"r"`
	Value    struct{ B []byte } `json:"v"`
}

// DecodeChanges reads the event that Lambda gives a function from the table's stream.
func DecodeChanges(payload []byte) (port.Changes, error) {
	var event streamEvent
	if err := json.Unmarshal(payload, &event); err != nil {
		return port.Changes{}, fmt.Errorf("the event is not from DynamoDB Streams: %w", err)
	}
	if event.Shard == "" {
		return port.Changes{}, errors.New("the event names no shard, so its event source lacks the tumbling window that Errand's construct sets")
	}
	changes := port.Changes{Stream: event.Stream, Shard: event.Shard, Items: make([]port.Change, len(event.Records))}
	for i, r := range event.Records {
		record := func(image streamImage) port.Record {
			key := port.Key{Partition: r.Change.Keys.Partition.S, Sort: r.Change.Keys.Sort.S}
			return port.Record{Key: key, Revision: port.Revision(image.Revision.S), Value: image.Value.B}
		}
		changes.Items[i] = port.Change{
			Sequence: strings.TrimLeft(r.Change.SequenceNumber, "0"), Old: record(r.Change.OldImage), New: record(r.Change.NewImage),
		}
	}
	return changes, nil
}
