package porttest

import (
	"slices"
	"strconv"
	"testing"

	"github.com/errand/errand/shared/internal/store/port"
)

var spanScenarios = []scenario{
	{"spans follow byte order within exclusive bounds", spansAreOrdered},
	{"a range goes on past a megabyte", rangeCrossesPages},
	{"index entries follow their record", entriesFollowRecords},
	{"a span needs a partition, a limit and a real index", spanLimits},
}

func spansAreOrdered(t *testing.T, p port.Ports) {
	// UTF-16 would order the last two the other way round.
	sorts := []string{"B", "a", "a\x00", "a\x00\x01", "ab", "b", "\uFFFD", "\U00010000"}
	put := func(partition, sort string) {
		r := record(key(partition, sort), "r1")
		r.Indexes[port.IndexList] = r.Key
		create(t, p, r)
	}
	for _, sort := range sorts {
		put("p", sort)
	}
	for _, neighbour := range []string{"o", "p\x00", "pa"} {
		put(neighbour, "a")
	}
	for _, bounds := range [][2]string{
		{"", ""}, {"a", ""}, {"", "ab"}, {"a", "b"}, {"a\x00", "\uFFFD"}, {"aa", "c"}, {"a", "a\x00"}, {"a", "a"}, {"b", "a"},
	} {
		inside := slices.DeleteFunc(slices.Clone(sorts), func(sort string) bool {
			return sort <= bounds[0] || bounds[1] != "" && sort >= bounds[1]
		})
		for _, descending := range []bool{false, true} {
			for _, limit := range []int{2, 100} {
				span := port.Span{Partition: "p", After: bounds[0], Before: bounds[1], Descending: descending, Limit: limit}
				wantSpan(t, p, span, inside[:min(limit, len(inside))])
			}
			slices.Reverse(inside)
		}
	}
}

func wantSpan(t *testing.T, p port.Ports, span port.Span, sorts []string) {
	t.Helper()
	records, err := p.Store.Range(t.Context(), span)
	must(t, err)
	if !slices.EqualFunc(records, sorts, func(r port.Record, sort string) bool { return r.Key == key(span.Partition, sort) }) {
		t.Errorf("range %#v: %v, want %q", span, records, sorts)
	}
	var entries []port.Entry
	for _, sort := range sorts {
		entries = append(entries, port.Entry{Sort: sort, Key: key(span.Partition, sort)})
	}
	wantEntries(t, p, port.IndexList, span, entries...)
}

func wantEntries(t *testing.T, p port.Ports, index port.Index, span port.Span, want ...port.Entry) {
	t.Helper()
	got, err := p.Store.Query(t.Context(), index, span)
	must(t, err)
	if !slices.Equal(got, want) {
		t.Errorf("index %d, %#v: %q, want %q", index, span, got, want)
	}
}

func rangeCrossesPages(t *testing.T, p port.Ports) {
	const count, itemBytes = 5, 300_000
	for i := range count {
		create(t, p, sized(key("p", strconv.Itoa(i)), itemBytes))
	}
	records, err := p.Store.Range(t.Context(), port.Span{Partition: "p", Limit: count + 1})
	if err != nil || len(records) != count {
		t.Fatalf("%d records and error %v, want %d", len(records), err, count)
	}
	for i, got := range records {
		wantRecord(t, got, sized(key("p", strconv.Itoa(i)), itemBytes))
	}
}

func entriesFollowRecords(t *testing.T, p port.Ports) {
	k, span := key("a", "-"), port.Span{Partition: "p", Limit: 10}
	for index := range port.IndexCount {
		revision := port.Absent
		move := func(place port.Key) {
			r := record(k, revision+"r")
			r.Indexes[index] = place
			must(t, p.Store.Put(t.Context(), port.Write{Record: r, Expect: revision}))
			revision = r.Revision
		}
		for _, sort := range []string{"1", "1", "2", "1"} {
			move(key("p", sort))
			wantEntries(t, p, index, span, port.Entry{Sort: sort, Key: k})
		}
		wantEntries(t, p, (index+1)%port.IndexCount, span)
		move(port.Key{})
		wantEntries(t, p, index, span)
		move(key("p", "3"))
		must(t, p.Store.Delete(t.Context(), k, revision))
		wantEntries(t, p, index, span)
	}
}

func spanLimits(t *testing.T, p port.Ports) {
	for name, span := range map[string]port.Span{
		"no limit":     {Partition: "p"},
		"no partition": {Limit: 1},
		"a long bound": {Partition: "p", After: text(port.MaxSortBytes + 1), Limit: 1},
	} {
		wantError(t, name, errorOf(p.Store.Range(t.Context(), span)), port.ErrRefused)
		wantError(t, name, errorOf(p.Store.Query(t.Context(), port.IndexDue, span)), port.ErrRefused)
	}
	legal := port.Span{Partition: "p", After: text(port.MaxSortBytes), Limit: 1}
	wantSpan(t, p, legal, nil)
	wantError(t, "no such index", errorOf(p.Store.Query(t.Context(), port.IndexCount, legal)), port.ErrRefused)
}
