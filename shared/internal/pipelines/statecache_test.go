package pipelines

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/errand/errand/shared/internal/pipelines/machine"
	"github.com/errand/errand/shared/process"
)

func TestTheStateCacheDropsItsOldestStatesToFitASmallWorker(t *testing.T) {
	const keyBytes = 12 << 20
	snapshot := slices.Concat(binary.AppendUvarint(nil, keyBytes), make([]byte, keyBytes), []byte{byte(process.StateNull), 0, 0})
	state := machine.NewState()
	if err := state.Restore(snapshot); err != nil {
		t.Fatal(err)
	}
	var s stateCache
	runs := []string{"a", "b", "c", "d", "e"}
	for _, run := range runs {
		s.put(cachedState{runID: run, state: state})
	}
	kept := slices.DeleteFunc(runs, func(run string) bool { return s.take(run).state == nil })
	if want := []string{"c", "d", "e"}; !slices.Equal(kept, want) {
		t.Errorf("the cache kept %q, want %q", kept, want)
	}
}
