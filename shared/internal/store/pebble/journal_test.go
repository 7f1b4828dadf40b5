package pebble

import (
	"testing"

	"github.com/errand/errand/shared/internal/store/port"
)

func TestPrioritiesAndTenantsTurnsOutlastARestart(t *testing.T) {
	dir := t.TempDir()
	db := openOnDisk(t, dir)
	must(t, db.Ports().Queues.Send(t.Context(), "q",
		port.Message{Body: []byte("a"), Group: "a"}, port.Message{Body: []byte("a"), Group: "a"}, port.Message{Body: []byte("b"), Group: "b"},
		port.Message{Body: []byte("h"), Group: "a", Priority: port.High, Trace: "Root=1"},
	))
	must(t, db.Close())
	deliveries, err := openOnDisk(t, dir).Ports().Queues.Receive(t.Context(), "q", port.MaxReceive, 0)
	must(t, err)
	got := ""
	for _, delivery := range deliveries {
		got += string(delivery.Body) + delivery.Trace + " "
	}
	if got != "hRoot=1 a b a " {
		t.Errorf("got %q", got)
	}
}
