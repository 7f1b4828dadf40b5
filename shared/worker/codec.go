package worker

import (
	"bytes"
	"encoding/json"
)

// decode keeps every digit: where the target has no type, a number is a json.Number.
func decode(raw json.RawMessage, target any) error {
	if same, ok := target.(*json.RawMessage); ok {
		*same = bytes.Clone(raw)
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(target)
}

// encode leaves raw JSON to the strict reading that every payload gets.
func encode(value any) (json.RawMessage, error) {
	if raw, ok := value.(json.RawMessage); ok {
		if len(raw) == 0 {
			return json.RawMessage("null"), nil
		}
		return raw, nil
	}
	return json.Marshal(value)
}
