package durable_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/record"
	"github.com/errand/errand/shared/task"
)

type sender struct{ record.Outbox }

func TestAnEffectThatFailsStaysInTheOutboxUntilASweepCarriesItOut(t *testing.T) {
	now := time.Now()
	clock := func() time.Time { return now }
	b := durable.New(durable.Config{Ports: memory.New(clock), Now: clock, Parallelism: 1})
	received, broken := map[string]int{}, `"second"`
	senders := durable.Register(b, durable.Kind[sender]{
		Names: []string{"sender"},
		Receive: func(_ context.Context, _ port.Key, event []byte) error {
			if string(event) == broken {
				return errBroken
			}
			received[string(event)]++
			return nil
		},
	})
	from, to := durable.KeyOf("sender", "a"), durable.KeyOf("sender", "b")
	c, err := senders.Change(t.Context(), from, func(*sender, bool) (record.Change, error) {
		return record.Write(record.Deliver(to, "first"), record.Deliver(to, "second")), nil
	})
	if err != nil || len(c.Value.Pending) != 1 {
		t.Fatalf("the outbox is %+v, %v", c.Value, err)
	}
	if raw, _ := b.Ports.Store.Get(t.Context(), from); raw.Value[0] != 2 {
		t.Errorf("a record with an event to deliver is in format %d, whose code would lose the event", raw.Value[0])
	}

	broken, now = "", now.Add(b.Grace)
	first, second := b.Sweep(t.Context()), b.Sweep(t.Context())
	if received[`"first"`] != 1 || received[`"second"`] != 1 || first.Visited != 1 || second.Visited != 0 {
		t.Errorf("received %v after the sweeps %+v and %+v", received, first, second)
	}
}

func TestAWaiterThatGivesUpDoesNotEndAnothersTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := durable.New(durable.Config{})
		done, _ := b.TakeTurn(t.Context(), key)
		defer done()
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if _, err := b.TakeTurn(ctx, key); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a second writer got %v while the first had its turn", err)
			}
			cancel()
		}
	})
}

func TestTheFormatOnlyRisesAndANewerFeatureIsRefusedByName(t *testing.T) {
	ports := memory.New(time.Now)
	at := func(format int) *durable.Backend { return durable.New(durable.Config{Ports: ports, Format: format}) }
	old := at(1)
	if err := old.RequireFormat(t.Context(), 2, "steps"); !errors.Is(err, task.ErrFormatTooOld) {
		t.Fatalf("format 1 answers %v", err)
	}
	if err := errors.Join(at(2).RaiseFormat(t.Context()), at(1).RaiseFormat(t.Context())); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(old.RequireFormat(t.Context(), 2, "steps"), at(1).RequireFormat(t.Context(), 2, "steps")); err != nil {
		t.Errorf("after a rise and a rollback: %v", err)
	}
}
