// Package formats_test opens what each released format stored. A folder in
// testdata never changes once it is released. To add one for a new format:
//
//	scripts/with-test-env.sh go test ./shared/internal/testing/formats -record testdata/3
package formats_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/internal/app"
	"github.com/errand/errand/shared/internal/app/host"
	"github.com/errand/errand/shared/internal/executor"
	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/pebble"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/testing/mototest"
	"github.com/errand/errand/shared/worker"
)

var record = flag.String("record", "", "write today's format into this new folder")

// Fixtures are recorded at one time and opened a day later, whatever the real date.
var (
	recordedAt = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	openedAt   = recordedAt.Add(24 * time.Hour)
)

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

// serve runs the service from a given time, with the examples on the given queues.
func serve(ports port.Ports, from time.Time, format int, queues ...string) (*host.Host, *client.Client) {
	start := time.Now()
	config := host.Config{Addr: "127.0.0.1:0", Open: true, SweepEvery: time.Minute, App: app.New(durable.Config{
		Ports:  ports,
		Format: format, BilledWrites: true,
		AnyQueue:  &durable.Queue{HeartbeatWindow: time.Minute},
		Retention: 100 * 365 * 24 * time.Hour, // The stores apply a TTL by the real clock.
		Now:       func() time.Time { return from.Add(time.Since(start)) },
	})}
	for _, queue := range queues {
		w := worker.New(worker.Options{Queue: queue})
		examples.Register(w)
		config.Workers = append(config.Workers, (*executor.Worker)(w))
	}
	h := must(host.Start(config))
	return h, must(client.New(client.Options{URL: h.URL}))
}

func fixtures(t *testing.T) []string {
	folders := must(filepath.Glob("testdata/*"))
	if len(folders) == 0 {
		t.Fatal("testdata holds no format")
	}
	return folders
}

// featurePorts adds the change feed, and the queues that the features of format 2 use.
func featurePorts(d *mototest.Deployment) port.Ports {
	for i, queue := range []string{later, "limited", durable.BuiltInQueue} {
		created := must(
			sqs.NewFromConfig(d.AWS).CreateQueue(context.Background(), &sqs.CreateQueueInput{QueueName: new(fmt.Sprint(d.Table, "-", i))}),
		)
		d.Queues[queue] = *created.QueueUrl
	}
	ports := d.Ports()
	ports.Feed = d.Feed()
	return ports
}

func formatOf(fixture string) int { return must(strconv.Atoi(filepath.Base(fixture))) }

// verifyAll opens a fixture at the format that it was recorded in.
func verifyAll(t *testing.T, ports port.Ports, fixture, tokenFile string) {
	if formatOf(fixture) >= 2 {
		verifyFeatures(t, ports)
	}
	verify(t, ports, formatOf(fixture), filepath.Join(fixture, tokenFile))
}

func TestMain(m *testing.M) {
	if flag.Parse(); *record == "" {
		os.Exit(m.Run())
	}
	ok(os.Mkdir(*record, 0o755))
	db := must(pebble.Open(filepath.Join(*record, "data")))
	populate(db.Ports(), filepath.Join(*record, "data.token"))
	populateFeatures(db.Ports())
	ok(db.Close())
	deployment := must(mototest.Create(context.Background()))
	ports := featurePorts(deployment)
	populate(ports, filepath.Join(*record, "aws.token"))
	populateFeatures(ports)
	ok(deployment.Dump(context.Background(), filepath.Join(*record, "aws")))
}

func TestEveryReleasedDataDirectoryOpensWhole(t *testing.T) {
	for _, fixture := range fixtures(t) {
		dir := t.TempDir()
		ok(os.CopyFS(dir, os.DirFS(filepath.Join(fixture, "data"))))
		db := must(pebble.Open(dir))
		if depths := must(db.Ports().Queues.Depths(t.Context())); !slices.Contains(depths, port.Depth{Queue: unserved, Ready: 3}) {
			t.Errorf("%s: the stored messages are %+v", fixture, depths)
		}
		verifyAll(t, db.Ports(), fixture, "data.token")
		ok(db.Close())
	}
}

func TestEveryReleasedTableAndBucketOpenWhole(t *testing.T) {
	for _, fixture := range fixtures(t) {
		deployment := mototest.New(t)
		ok(deployment.Load(t.Context(), filepath.Join(fixture, "aws")))
		ports := deployment.Ports()
		if formatOf(fixture) >= 2 {
			ports = featurePorts(deployment)
		}
		verifyAll(t, ports, fixture, "aws.token")
	}
}
