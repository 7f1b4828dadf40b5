package record

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/store/port"
)

// Change is what a rule asks of the commit loop. The zero value asks for nothing.
type Change struct {
	// Write is set if the rule changed the record.
	Write bool
	// With holds other records that must be written in the same transaction.
	With []port.Write
	// Effects are carried out once the write is durable. Each must be safe to repeat.
	Effects []Effect
	// Quiet is set if the write changes nothing that the statistics read. And clears it. See port.Write.Quiet.
	Quiet bool
}

// Write returns the change that writes the record and then carries out the effects.
func Write(effects ...Effect) Change { return Change{Write: true, Effects: effects} }

// And returns the change that does both c and other.
func (c Change) And(other Change) Change {
	return Change{Write: c.Write || other.Write, With: slices.Concat(c.With, other.With), Effects: slices.Concat(c.Effects, other.Effects)}
}

// Has reports whether the change has an effect of this kind.
func (c Change) Has(kind EffectKind) bool {
	return slices.ContainsFunc(c.Effects, func(e Effect) bool { return e.Kind == kind })
}

// EffectKind names one of the few things that can follow a write.
type EffectKind string

// These effects can be derived from the record. They are not stored, so the rule
// must leave the record a deadline at which it asks for them again.
const (
	// DispatchEffect sends the queue message that offers the record's work to a worker.
	DispatchEffect EffectKind = "dispatch"
	// AdvanceEffect calls the Advance function of the record's kind.
	AdvanceEffect EffectKind = "advance"
)

// These effects are stored in the record's Outbox, by the write that causes them.
const (
	// DeliverEffect hands an event to another record. A task is started this way too.
	DeliverEffect EffectKind = "deliver"
	// RemoveBlobEffect deletes a blob that no record will name again.
	RemoveBlobEffect EffectKind = "remove_blob"
)

// Effect is one consequence of a change. Only the fields of its Kind are set.
type Effect struct {
	Kind EffectKind `json:"do"`
	// ID tells the effects of one outbox apart. The commit loop sets it.
	ID string `json:"id"`
	// Delay is how long a dispatched message stays hidden.
	Delay time.Duration `json:"-"`
	// To is the partition of the record that gets Event.
	To      string         `json:"to,omitzero"`
	Event   jsontext.Value `json:"event,omitzero"`
	Blob    string         `json:"blob,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// Advance returns an AdvanceEffect.
func Advance() Effect { return Effect{Kind: AdvanceEffect} }

// RemoveBlob returns a RemoveBlobEffect.
func RemoveBlob(key string) Effect { return Effect{Kind: RemoveBlobEffect, Blob: key} }

// Target is the record or the blob that a stored effect acts on.
func (e Effect) Target() string { return e.To + e.Blob }

// Stored reports whether the effect goes into the outbox.
func (e Effect) Stored() bool { return e.Kind != DispatchEffect && e.Kind != AdvanceEffect }

// Outbox holds a record's stored effects until they are done. A record whose
// rules ask for such effects embeds it, and only the commit loop changes it.
type Outbox struct {
	Pending []Effect `json:"out_box,omitempty"`
	// PendingDue is when the sweeper takes the pending effects over. It is zero if there are none.
	PendingDue Time `json:"out_due,omitzero"`
}

// Effects returns the outbox itself. It lets the commit loop find the outbox that a record embeds.
func (o *Outbox) Effects() *Outbox { return o }

// Add stores an effect under a deadline.
func (o *Outbox) Add(m Moment, effect Effect) {
	o.Pending, o.PendingDue = append(o.Pending, effect), Earliest(o.PendingDue, m.AfterGrace())
}

// Remove drops the effects whose ids are in done.
func (o *Outbox) Remove(done map[string]bool) Change {
	before := len(o.Pending)
	if o.Pending = slices.DeleteFunc(o.Pending, func(e Effect) bool { return done[e.ID] }); len(o.Pending) == 0 {
		o.PendingDue = 0
	}
	return Change{Write: len(o.Pending) < before}
}

// Deliver returns a DeliverEffect that hands event, as JSON, to the record under key.
func Deliver[E any](key port.Key, event E) Effect {
	body, err := Encode(event)
	if err != nil {
		panic(err) // Events are our own structs, and the payloads in them have been checked.
	}
	return Effect{Kind: DeliverEffect, To: key.Partition, Event: body}
}
