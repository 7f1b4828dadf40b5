package pebble

import (
	"strconv"
	"testing"
)

func TestRecentNeverReturnsAnOlderValueAndStaysBounded(t *testing.T) {
	var r recent
	large, tooLarge := make([]byte, maxRecentValue), make([]byte, maxRecentValue+1)
	for _, c := range []struct {
		next      []byte
		committed bool
	}{{nil, true}, {tooLarge, true}, {[]byte("new"), false}} {
		r.apply([]written{{"key", []byte("old")}}, true)
		for i := 0; r.older["key"] == nil; i++ { // until it is in the older generation
			r.apply([]written{{strconv.Itoa(i), large}}, true)
		}
		if r.apply([]written{{"key", c.next}}, c.committed); r.get([]byte("key")) != nil {
			t.Errorf("after a write of %d bytes, it still gives %q", len(c.next), r.get([]byte("key")))
		}
	}
	if held := (len(r.newer) + len(r.older)) * maxRecentValue; held > 2*recentBytes+maxRecentValue {
		t.Errorf("it holds %d bytes", held)
	}
}
