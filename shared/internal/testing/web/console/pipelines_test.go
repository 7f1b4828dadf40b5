package console_test

import (
	"fmt"
	"slices"
	"testing"
)

func TestAHaltedPipelineShowsItsCauseAndGoesOnAfterASkip(t *testing.T) {
	s := start(t)
	id := s.pipeline("balances", "events")
	s.send(id, script, 9007199254740993)
	s.send(id, "a-18", 5, -1, 7)
	s.send(s.pipeline("balances-eu", "events-eu"), "a-1", 1)

	b := signedIn(s, "pipelines/"+id)
	b.await("a payment cannot be negative")
	b.see(`batch 2, row 1, key {"account":"a-18"}`, "1 batch ", "2030-03-17 17:46:40.000250 UTC", script, "9007199254740993")
	b.photograph("pipeline")
	b.click("Pipelines")
	b.see("balances-eu", "no worker of the queue", "a payment cannot be negative")
	b.photograph("pipelines")

	b.click(id[:8])
	b.click("Skip")
	b.click("Skip row")
	b.await("0 batches")
	b.see("1 row or timer", `"a-18" 12`)
}

func TestBothEndsOfALongOutputAreOneClickAwayAndFollowingMissesNothing(t *testing.T) {
	s := start(t)
	id := s.pipeline("balances", "events")
	add := func(rows int) { s.process(id, "a", slices.Repeat([]int64{1}, rows)...) } // Each row's amount is its number.
	for range 50 {
		add(1000)
	}
	b := signedIn(s, "pipelines/"+id)
	amounts := func() []int {
		return eval[[]int](b, `[...document.querySelectorAll("td[data-label=amount]")].map((cell) => Number(cell.textContent))`)
	}
	b.see("50,000 rows", `"a" 50000 `)
	b.click("Oldest first")
	b.see(`"a" 1 `)
	b.click("Newest first")

	for _, rows := range []int{30, 1, 59} {
		add(rows)
	}
	b.wait(soon)
	var got, want []int
	for page := range 4 {
		got = append(got, amounts()...)
		b.click("Older")
		add(1 + page) // Rows that come meanwhile do not move the pages.
	}
	for n := 50_090; len(want) < 100; n-- {
		want = append(want, n)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages have the rows %v", got)
	}
}

func TestAPipelineThatIsDeletedAndMadeAgainShowsItsOwnFigures(t *testing.T) {
	s := start(t)
	id := s.pipeline("balances", "events")
	remake := func(account string) {
		check(t, s.api.DeletePipeline(t.Context(), id))
		s.process(s.pipeline("balances", "events"), account, slices.Repeat([]int64{1}, 30)...)
	}
	remake("first")
	b := signedIn(s, "pipelines/"+id)
	// The second time, the reader is on a page whose cursor belongs to the old pipeline.
	for i := range 2 {
		remake(fmt.Sprint("again-", i))
		b.wait(soon)
		b.see(fmt.Sprintf(`"again-%d" 30`, i), "Page 1")
		b.miss(`"first"`)
		b.click("Older")
	}
	check(t, s.api.DeletePipeline(t.Context(), id))
	b.wait(soon)
	b.see("Not found")
	s.pipeline("balances", "events")
	b.wait(2 * soon)
	b.see("0 rows", "No output", "None yet")
}
