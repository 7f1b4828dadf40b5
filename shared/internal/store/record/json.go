package record

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Encode writes a record or an event as JSON. The payloads in it keep their exact spelling.
func Encode[T any](value T) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))
}

// Decode reads what Encode wrote. It returns false, and no error, for damaged JSON:
// the decoder's message may quote a payload, which must not reach a log.
func Decode[T any](body []byte) (value *T, ok bool) {
	value = new(T)
	return value, json.Unmarshal(body, value, jsontext.AllowDuplicateNames(true)) == nil
}
