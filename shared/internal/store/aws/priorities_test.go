package aws_test

import (
	"path"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/testing/mototest"
)

func TestAQueueWithPrioritiesDeliversHighFirstAndCountsAllThree(t *testing.T) {
	d := mototest.New(t)
	start := d.Queues["default"]
	d.Priorities = map[string]string{"default": start}
	for _, suffix := range []string{"-high", "-low"} {
		queue := &sqs.CreateQueueInput{QueueName: new(path.Base(start) + suffix)}
		if _, err := sqs.NewFromConfig(d.AWS).CreateQueue(t.Context(), queue); err != nil {
			t.Fatal(err)
		}
	}
	q := d.Ports().Queues
	sent := []port.Message{{Body: []byte("l"), Priority: port.Low}, {Body: []byte("n")}, {Body: []byte("h"), Priority: port.High}}
	for _, queue := range []string{"default", "other"} {
		if err := q.Send(t.Context(), queue, sent...); err != nil {
			t.Fatal(err)
		}
	}
	wantDepths := func(first int64) {
		t.Helper()
		depths, err := q.Depths(t.Context())
		if err != nil || depths[0] != (port.Depth{Queue: "default", Ready: first}) || depths[1].Ready != 3 {
			t.Fatalf("got %+v, %v", depths, err)
		}
	}
	wantDepths(3)
	for _, want := range []string{"h", "n", "l"} {
		deliveries, err := q.Receive(t.Context(), "default", port.MaxReceive, 0)
		if err != nil || len(deliveries) != 1 || string(deliveries[0].Body) != want {
			t.Fatalf("got %q, %v, and want %s", deliveries, err, want)
		}
		if err := q.Delete(t.Context(), "default", deliveries[0].Receipt); err != nil {
			t.Fatal(err)
		}
	}
	wantDepths(0)
}
