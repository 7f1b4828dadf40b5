package limits

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/task"
)

// maxShownBytes bounds each value that a key's record keeps for display.
const maxShownBytes = 200

func pointsIntoData(pointer string) bool {
	return pointer == "/data" || strings.HasPrefix(pointer, "/data/")
}

// valueAt returns the value at a JSON pointer into the task's submission, or null if there is none.
// Data is canonical, so equal values have equal bytes.
func valueAt(t *rules.Task, data jsontext.Value, pointer string) jsontext.Value {
	if pointsIntoData(pointer) {
		return find(data, jsontext.Pointer(strings.TrimPrefix(pointer, "/data")))
	}
	envelope, _ := record.Encode(struct { // It has only checked text and numbers.
		TenantID       string           `json:"tenant_id"`
		Namespace      string           `json:"namespace"`
		Queue          string           `json:"queue"`
		CorrelationKey *string          `json:"correlation_key"`
		Program        task.Program     `json:"program"`
		RetryPolicy    task.RetryPolicy `json:"retry_policy"`
		TimeoutMS      int64            `json:"attempt_timeout_ms"`
	}{
		t.TenantID, t.Namespace, t.Queue, t.CorrelationKey, t.Program(),
		task.RetryPolicy{MaxAttempts: t.MaxAttempts, RetryDelayMS: t.RetryDelayMS}, t.TimeoutMS,
	})
	return find(envelope, jsontext.Pointer(pointer))
}

// find returns the value at a pointer into a document, or null if there is none.
func find(document jsontext.Value, pointer jsontext.Pointer) jsontext.Value {
	null := jsontext.Value("null")
	decoder := jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowDuplicateNames(true))
	for token := range pointer.Tokens() {
		if !enter(decoder, token) {
			return null
		}
	}
	value, err := decoder.ReadValue()
	if err != nil {
		return null
	}
	return value.Clone()
}

// enter moves the decoder to the field or the element that token names in the next value, and reports whether there is one.
func enter(decoder *jsontext.Decoder, token string) bool {
	opening, err := decoder.ReadToken()
	kind := opening.Kind()
	if err != nil || (kind != '{' && kind != '[') {
		return false
	}
	for index := 0; decoder.PeekKind() != '}' && decoder.PeekKind() != ']'; index++ {
		name := strconv.Itoa(index)
		if kind == '{' {
			field, err := decoder.ReadToken()
			if err != nil {
				return false
			}
			name = field.String()
		}
		if name == token {
			return true
		}
		if decoder.SkipValue() != nil {
			return false
		}
	}
	return false
}

// shorten returns a long value as a string that holds its start.
func shorten(value jsontext.Value) jsontext.Value {
	if len(value) <= maxShownBytes {
		return value
	}
	return canon.AppendString(nil, strings.ToValidUTF8(strings.TrimPrefix(string(value[:maxShownBytes]), `"`), "")+"…")
}
