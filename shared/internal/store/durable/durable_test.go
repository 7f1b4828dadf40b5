package durable_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/memory"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/store/port/porttest"
)

type counter struct {
	N int `json:"n"`
}

var (
	key       = durable.KeyOf("counter", "a")
	errBroken = errors.New("the connection broke")
)

func increment(c *counter) (*counter, error) {
	if c == nil {
		c = &counter{}
	}
	c.N++
	return c, nil
}

func TestAWriteOfUnknownFateIsAppliedOnce(t *testing.T) {
	for name, fault := range map[string]func(do func() error) error{
		"it landed":         func(do func() error) error { return errors.Join(do(), errBroken) },
		"it did not":        func(func() error) error { return errBroken },
		"the SDK resent it": func(do func() error) error { return errors.Join(do(), do()) },
	} {
		puts := 0
		ports := porttest.Intercept(memory.New(time.Now), func(_ context.Context, call porttest.Call, do func() error) error {
			if puts += len(call.Writes); call.Op == porttest.OpPut && puts == 1 {
				return fault(do)
			}
			return do()
		})
		table := durable.NewTable[counter](durable.New(durable.Config{Ports: ports}), nil)
		_, updateErr := table.Update(t.Context(), key, increment)
		stored, err := table.Get(t.Context(), key)
		if err = errors.Join(updateErr, err); err != nil || stored.Value.N != 1 {
			t.Errorf("%s: the record is %+v, %v", name, stored.Value, err)
		}
	}
}

func TestWritersThatTakeTurnsWasteNoWrite(t *testing.T) {
	ports, usage := porttest.Meter(memory.New(time.Now))
	b := durable.New(durable.Config{Ports: ports})
	table := durable.NewTable[counter](b, nil)
	const writers = 200
	err := b.Each(t.Context(), writers, func(int) error {
		done, err := b.TakeTurn(t.Context(), key)
		if err != nil {
			return err
		}
		defer done()
		_, err = table.Update(t.Context(), key, increment)
		return err
	})
	stored, getErr := table.Get(t.Context(), key)
	if err = errors.Join(err, getErr); err != nil || stored.Value.N != writers || usage.Counts().WriteUnits != writers {
		t.Errorf("the record is %+v after %d write units, %v", stored.Value, usage.Counts().WriteUnits, err)
	}
}

func TestAwaitWakesAtOnceForThisProcessAndWithinASecondForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := durable.New(durable.Config{})
		for notify, most := range map[bool]time.Duration{true: 0, false: time.Second} {
			changeAt := time.Now().Add(5 * time.Second)
			if notify {
				time.AfterFunc(5*time.Second, func() { b.Notify(key) })
			}
			err := b.Await(t.Context(), key, time.Minute, func() (bool, error) { return !time.Now().Before(changeAt), nil })
			if late := time.Since(changeAt); err != nil || late < 0 || late > most {
				t.Errorf("with notify %v, Await returned %v late, %v", notify, late, err)
			}
		}
	})
}

func TestASweepTakesLeasesFirstAndSurvivesAPanicAndAnUnknownKind(t *testing.T) {
	b := durable.New(durable.Config{Ports: memory.New(time.Now)})
	table := durable.NewTable(b, func(c *counter) durable.Placement {
		return durable.Placement{Due: time.Unix(1, 0), Class: []durable.Class{durable.ClassRest, durable.ClassLease}[c.N%2]}
	})
	for n, kind := range append(slices.Repeat([]string{"counter"}, 20), "panics", "newer") {
		if _, err := table.Create(t.Context(), durable.KeyOf(kind, strconv.Itoa(n)), &counter{n}); err != nil {
			t.Fatal(err)
		}
	}
	var mu sync.Mutex
	var order string
	report := b.Sweep(t.Context(), map[string]durable.Sweeper{
		"panics": func(context.Context, port.Record) (bool, error) { panic("damaged") },
		"counter": func(_ context.Context, record port.Record) (bool, error) {
			stored, err := table.Decode(record)
			mu.Lock()
			defer mu.Unlock()
			order += strconv.Itoa(stored.Value.N % 2)
			return false, err
		},
	})
	if order != "11111111110000000000" || report.Errors != 2 || !report.Complete {
		t.Errorf("the order is %s, and the report %+v", order, report)
	}
}

func TestDigestKeepsItsPartsApartAndNeverChanges(t *testing.T) {
	if got := durable.Digest("a#b", "c"); got != "VbJ8qAFKoTLf5ATI97C6rw" || got == durable.Digest("a", "#bc") {
		t.Errorf("the digest is %s", got)
	}
}
