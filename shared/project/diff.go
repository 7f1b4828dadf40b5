package project

import (
	"bytes"
	stdjson "encoding/json"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// FieldChange is one field that a Change sets, alters or drops.
type FieldChange struct {
	// Field is a name such as "cron" or "task.queue".
	Field string `json:"field"`
	// From is nil for a field that is new, and To for one that goes.
	From stdjson.RawMessage `json:"from,omitzero"`
	To   stdjson.RawMessage `json:"to,omitzero"`
}

// fields holds a definition's values as JSON, by the names that FieldChange has.
type fields map[string]jsontext.Value

// fieldsOf takes a definition apart: its own fields, and those of the objects directly in it.
func fieldsOf[T any](definition T) fields {
	// None of this can fail: a definition has been through a strict reader, ours or the service's.
	text, _ := json.Marshal(definition, json.Deterministic(true))
	var outer fields
	_ = json.Unmarshal(text, &outer)
	all := fields{}
	for name, value := range outer {
		var inner fields
		if json.Unmarshal(value, &inner) != nil {
			all[name] = value
		}
		for innerName, value := range inner {
			all[name+"."+innerName] = value
		}
	}
	return all
}

// changesFrom lists how f differs from old, in order of name.
func (f fields) changesFrom(old fields) (changes []FieldChange) {
	both := maps.Clone(f)
	maps.Copy(both, old)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if !bytes.Equal(old[name], f[name]) {
			changes = append(changes, FieldChange{Field: name, From: stdjson.RawMessage(old[name]), To: stdjson.RawMessage(f[name])})
		}
	}
	return changes
}
