package aws

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errand/errand/shared/internal/store/durable"
)

// The CDK construct sets these. Users' workers outlive an upgrade, so they never change.
const (
	envTable     = "ERRAND_TABLE"
	envBucket    = "ERRAND_BUCKET"
	envRetention = "ERRAND_RETENTION_SECONDS"
	envSQSPrefix = "ERRAND_SQS_PREFIX"
	envQueues    = "ERRAND_QUEUES"

	// The rest are optional.
	envFormat       = "ERRAND_FORMAT"
	envStats        = "ERRAND_STATS"
	envTracePercent = "ERRAND_TRACE_PERCENT"
	// envMoreQueues is BUCKET/KEY of a document like ERRAND_QUEUES, for the queues that do not fit the
	// environment. Each SQS name in it lacks the prefix envMorePrefix, which is known only at deployment.
	envMoreQueues = "ERRAND_MORE_QUEUES"
	envMorePrefix = "ERRAND_MORE_QUEUES_PREFIX"
	// envBuiltIn is the SQS name of the built-in queue.
	envBuiltIn = "ERRAND_BUILT_IN_SQS"
)

// queueSetting describes one queue in ERRAND_QUEUES. Fields that a newer release adds are ignored.
type queueSetting struct {
	SQS          string `json:"sqs"`
	WindowMS     uint32 `json:"window_ms"`
	MaxTimeoutMS uint32 `json:"max_timeout_ms"`
	// PrioritySQS, if set, is the start of the names of the SQS queues for high and low priority.
	PrioritySQS string `json:"priority_sqs"`
}

// FromEnv returns the deployment that the environment describes. Its only call
// is to read the document of queues, if the deployment has one.
func FromEnv(ctx context.Context) (durable.Config, error) {
	config := durable.Config{BilledWrites: true, Queues: map[string]durable.Queue{}, Log: NewLog()}
	resources := Resources{Table: TableName(), Bucket: os.Getenv(envBucket), Queues: map[string]string{}, Priorities: map[string]string{}}
	for _, name := range []string{envTable, envBucket, envRetention, envSQSPrefix, envQueues} {
		if os.Getenv(name) == "" {
			return config, fmt.Errorf("%s is not set; Errand's CDK construct gives its value", name)
		}
	}
	seconds, retentionErr := numberFromEnv(envRetention, math.MaxInt64/int(time.Second))
	format, formatErr := numberFromEnv(envFormat, durable.NewestFormat)
	percent, percentErr := numberFromEnv(envTracePercent, 100)
	base, baseErr := LoadAWS(ctx)
	queuesErr := addQueues(config.Queues, resources, envQueues, []byte(os.Getenv(envQueues)), "")
	if err := errors.Join(retentionErr, formatErr, percentErr, baseErr, queuesErr); err != nil {
		return config, err
	}
	if bucket, key, _ := strings.Cut(os.Getenv(envMoreQueues), "/"); bucket != "" {
		document, err := newBlobs(base, bucket).Get(ctx, key) // Its key is CDK's, which the port's check would refuse.
		if err != nil {
			return config, fmt.Errorf("%s: read %s/%s: %w", envMoreQueues, bucket, key, err)
		}
		if err := addQueues(config.Queues, resources, envMoreQueues, document, os.Getenv(envMorePrefix)); err != nil {
			return config, err
		}
	}
	if name := os.Getenv(envBuiltIn); name != "" {
		resources.Queues[durable.BuiltInQueue] = queueURL(name)
	}
	config.StatsStream = os.Getenv(envStats) != ""
	config.Retention, config.Format = time.Duration(seconds)*time.Second, format
	config.Ports, config.Tracer = Open(base, resources), Sampler{Percent: percent}
	return config, nil
}

// TableName is the deployment's table, which also names its metrics.
func TableName() string { return os.Getenv(envTable) }

// numberFromEnv reads a number from 1 to most. A variable that is not set gives 0.
func numberFromEnv(name string, most int) (int, error) {
	text := os.Getenv(name)
	number, err := strconv.Atoi(text)
	if text != "" && (err != nil || number < 1 || number > most) {
		return 0, fmt.Errorf("%s is %q, and this release takes a whole number from 1 to %d", name, text, most)
	}
	return number, nil
}

// addQueues adds the queues of a JSON document to settings and resources. source names the document in errors.
func addQueues(settings map[string]durable.Queue, resources Resources, source string, document []byte, prefix string) error {
	var declared map[string]queueSetting
	if err := json.Unmarshal(document, &declared); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	if len(declared) == 0 {
		return fmt.Errorf("%s declares no queue", source)
	}
	for name, queue := range declared {
		if queue.SQS == "" {
			return fmt.Errorf(`%s: the queue %q has no "sqs" name`, source, name)
		}
		resources.Queues[name] = queueURL(prefix + queue.SQS)
		if queue.PrioritySQS != "" {
			resources.Priorities[name] = queueURL(prefix + queue.PrioritySQS)
		}
		settings[name] = durable.Queue{
			HeartbeatWindow:   time.Duration(queue.WindowMS) * time.Millisecond,
			MaxAttemptTimeout: time.Duration(queue.MaxTimeoutMS) * time.Millisecond,
		}
	}
	return nil
}

func queueURL(sqsName string) string {
	return strings.TrimSuffix(os.Getenv(envSQSPrefix), "/") + "/" + sqsName
}

// NewLog writes JSON lines to standard error. Lambda filters them by level only if they have a "timestamp".
func NewLog() *slog.Logger {
	return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{
		ReplaceAttr: func(groups []string, attr slog.Attr) slog.Attr {
			if len(groups) == 0 && attr.Key == slog.TimeKey {
				attr.Key = "timestamp"
			}
			return attr
		},
	}))
}
