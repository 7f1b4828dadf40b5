package aws_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/store/port"
)

func keyJSON(partition, sort string) string {
	return `{"pk":{"S":"` + partition + `"},"sk":{"S":"` + sort + `"}}`
}

func batchReply(found, unprocessed string) reply {
	return ok(`{"Responses":{"table":[` + found + `]},"UnprocessedKeys":{"table":{"Keys":[` + unprocessed + `]}}}`)
}

// page holds items of the partition "p", and goes on after the sort key last unless that is empty.
func page(last string, sorts ...string) reply {
	var items []string
	for _, sort := range sorts {
		items = append(items, itemJSON("p", sort))
	}
	if last != "" {
		last = `,"LastEvaluatedKey":` + keyJSON("p", last)
	}
	return ok(`{"Items":[` + strings.Join(items, ",") + `]` + last + `}`)
}

func wantSorts(t *testing.T, records []port.Record, want ...string) {
	t.Helper()
	var got []string
	for _, record := range records {
		got = append(got, record.Key.Sort)
	}
	if !slices.Equal(got, want) {
		t.Errorf("sort keys %q, want %q", got, want)
	}
}

func TestEveryReadOfTheTableIsConsistentAndNoneOfAnIndexAsksToBe(t *testing.T) {
	scripted(t, times(4, ok("{}")), func(t *testing.T, p port.Ports, s *script) {
		ctx, span := t.Context(), port.Span{Partition: "p", Limit: 1}
		wantFate(t, errorOf(p.Store.Get(ctx, key("a"))), "not found")
		must(t, errorOf(p.Store.GetMany(ctx, []port.Key{key("a")})))
		must(t, errorOf(p.Store.Range(ctx, span)))
		must(t, errorOf(p.Store.Query(ctx, port.IndexAllFailed, span)))
		for turn := range 3 {
			s.wantRequest(turn, `"ConsistentRead":true`)
		}
		s.wantRequest(3, `"IndexName":"all-failed"`, "p4 = :p", "!ConsistentRead")
	})
}

func TestUnprocessedKeysAreReadAgainAndRepliesLineUpWithKeys(t *testing.T) {
	replies := []reply{batchReply(itemJSON("d", "-")+","+itemJSON("a", "-"), keyJSON("b", "-")), batchReply(itemJSON("b", "-"), "")}
	scripted(t, replies, func(t *testing.T, p port.Ports, s *script) {
		keys := []port.Key{key("a"), key("b"), key("c"), key("d")}
		records, err := p.Store.GetMany(t.Context(), keys)
		must(t, err)
		for i, want := range []port.Revision{"r1", "r1", port.Absent, "r1"} {
			if records[i].Key != keys[i] || records[i].Revision != want {
				t.Errorf("record %d is %+v, want the revision %q", i, records[i], want)
			}
		}
		s.wantRequest(1, `"b"`, `!"a"`, `"ConsistentRead":true`)
	})
}

func TestABatchThatIsNeverReadIsThrottledNotMissing(t *testing.T) {
	scripted(t, times(5, batchReply("", keyJSON("a", "-"))), func(t *testing.T, p port.Ports, _ *script) {
		wantFate(t, errorOf(p.Store.GetMany(t.Context(), []port.Key{key("a")})), "throttled")
	})
}

func TestABatchAsksForAtMostAHundredKeys(t *testing.T) {
	var keys []port.Key
	for i := range 201 {
		keys = append(keys, key(strconv.Itoa(i)))
	}
	scripted(t, times(3, ok("{}")), func(t *testing.T, p port.Ports, s *script) {
		must(t, errorOf(p.Store.GetMany(t.Context(), keys)))
		for _, request := range s.requests {
			if n := strings.Count(request, `"pk"`); n != 100 && n != 1 {
				t.Errorf("a request has %d keys", n)
			}
		}
	})
}

func TestASpanGoesOnPastShortAndEmptyPagesAndStopsAtItsLimit(t *testing.T) {
	scripted(t, []reply{page("1", "1"), page("2"), page("4", "3", "4")}, func(t *testing.T, p port.Ports, s *script) {
		records, err := p.Store.Range(t.Context(), port.Span{Partition: "p", Limit: 3})
		must(t, err)
		wantSorts(t, records, "1", "3", "4")
		s.wantRequest(0, `"Limit":3`, "!ExclusiveStartKey")
		s.wantRequest(2, `"Limit":2`, "ExclusiveStartKey", `"sk":{"S":"2"}`)
	})
}

func TestItemsOnASpansBoundsDoNotShortenItsReply(t *testing.T) {
	scripted(t, []reply{page("3", "1", "2", "3")}, func(t *testing.T, p port.Ports, _ *script) {
		records, err := p.Store.Range(t.Context(), port.Span{Partition: "p", After: "1", Before: "9", Limit: 2})
		must(t, err)
		wantSorts(t, records, "2", "3")
	})
}

func TestAFailedLaterPageFailsTheSpan(t *testing.T) {
	scripted(t, append(times(1, page("1", "1")), times(5, throttle)...), func(t *testing.T, p port.Ports, _ *script) {
		wantFate(t, errorOf(p.Store.Range(t.Context(), port.Span{Partition: "p", Limit: 3})), "throttled")
	})
}

func TestAnItemThatErrandDidNotWriteHurtsOnlyItself(t *testing.T) {
	foreign := `{"pk":{"S":"p"},"sk":{"S":"1"},"r":{"N":"1"},"v":{"S":"text"},"x":{"N":"1.5"}}`
	scripted(t, []reply{ok(`{"Items":[` + foreign + "," + itemJSON("p", "2") + `]}`)}, func(t *testing.T, p port.Ports, _ *script) {
		records, err := p.Store.Range(t.Context(), port.Span{Partition: "p", Limit: 3})
		must(t, err)
		wantSorts(t, records, "1", "2")
		if records[0].Revision == port.Absent || len(records[0].Value) > 0 {
			t.Errorf("the item reads as %+v, want a record that exists and has no value", records[0])
		}
	})
}
