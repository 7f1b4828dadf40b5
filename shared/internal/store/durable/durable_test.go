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
	"github.com/errand/errand/shared/internal/store/port/porttest"
	"github.com/errand/errand/shared/internal/store/record"
)

type counter struct {
	N int `json:"n"`
}

var (
	key       = durable.KeyOf("counter", "a")
	errBroken = errors.New("the connection broke")
)

func increment(c *counter, _ bool) (record.Change, error) {
	c.N++
	return record.Write(), nil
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
		table := durable.Register(durable.New(durable.Config{Ports: ports}), durable.Kind[counter]{})
		_, updateErr := table.Change(t.Context(), key, increment)
		stored, err := table.Get(t.Context(), key)
		if err = errors.Join(updateErr, err); err != nil || stored.Value.N != 1 {
			t.Errorf("%s: the record is %+v, %v", name, stored.Value, err)
		}
	}
}

func TestWritersThatTakeTurnsWasteNoWrite(t *testing.T) {
	ports, usage := porttest.Meter(memory.New(time.Now))
	b := durable.New(durable.Config{Ports: ports})
	table := durable.Register(b, durable.Kind[counter]{Busy: true})
	const writers = 200
	err := b.Each(t.Context(), writers, func(int) error {
		_, err := table.Change(t.Context(), key, increment)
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
	var mu sync.Mutex
	var order string
	table := durable.Register(b, durable.Kind[counter]{
		Names: []string{"counter", "panics"},
		Place: func(c *counter) durable.Placement {
			return durable.Placement{Due: time.Unix(1, 0), Class: []durable.Class{durable.ClassRest, durable.ClassLease}[c.N%2]}
		},
		OnDeadline: func(_ context.Context, stored durable.Stored[counter]) (bool, error) {
			if stored.Value.N == 20 {
				panic("damaged")
			}
			mu.Lock()
			defer mu.Unlock()
			order += strconv.Itoa(stored.Value.N % 2)
			return false, nil
		},
	})
	for n, kind := range append(slices.Repeat([]string{"counter"}, 20), "panics", "newer") {
		if _, err := table.Create(t.Context(), durable.KeyOf(kind, strconv.Itoa(n)), &counter{n}); err != nil {
			t.Fatal(err)
		}
	}
	report := b.Sweep(t.Context())
	if order != "11111111110000000000" || report.Errors != 2 || !report.Complete {
		t.Errorf("the order is %s, and the report %+v", order, report)
	}
}

func TestDigestKeepsItsPartsApartAndNeverChanges(t *testing.T) {
	if got := durable.Digest("a#b", "c"); got != "VbJ8qAFKoTLf5ATI97C6rw" || got == durable.Digest("a", "#bc") {
		t.Errorf("the digest is %s", got)
	}
}
