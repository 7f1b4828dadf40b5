package aws

import (
	"context"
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
)

// queueSetting is one member of ERRAND_QUEUES. Members that a newer release adds are ignored.
type queueSetting struct {
	SQS          string `json:"sqs"`
	DLQ          string `json:"dlq"`
	WindowMS     uint32 `json:"window_ms"`
	MaxTimeoutMS uint32 `json:"max_timeout_ms"`
}

// FromEnv returns the deployment that the environment describes. It makes no call.
func FromEnv(ctx context.Context) (durable.Config, error) {
	config, resources, err := readEnv()
	if err != nil {
		return config, err
	}
	base, err := LoadAWS(ctx)
	if err != nil {
		return config, err
	}
	config.Ports, config.Log, config.Tracer = Open(base, resources), NewLog(), HeaderTracer{}
	return config, nil
}

// TableName is the deployment's table, which also names its metrics.
func TableName() string { return os.Getenv(envTable) }

func readEnv() (config durable.Config, resources Resources, err error) {
	for _, name := range []string{envTable, envBucket, envRetention, envSQSPrefix, envQueues} {
		if os.Getenv(name) == "" {
			return config, resources, fmt.Errorf("%s is not set; Errand's CDK construct gives its value", name)
		}
	}
	seconds, err := strconv.ParseInt(os.Getenv(envRetention), 10, 64)
	if err != nil || seconds < 1 || seconds > math.MaxInt64/int64(time.Second) {
		return config, resources, fmt.Errorf("%s is %q, not a positive number of seconds", envRetention, os.Getenv(envRetention))
	}
	var settings map[string]queueSetting
	if err := json.Unmarshal([]byte(os.Getenv(envQueues)), &settings); err != nil {
		return config, resources, fmt.Errorf("%s: %w", envQueues, err)
	}
	if len(settings) == 0 {
		return config, resources, fmt.Errorf("%s declares no queue", envQueues)
	}

	config = durable.Config{Retention: time.Duration(seconds) * time.Second, Queues: map[string]durable.Queue{}}
	resources = Resources{Table: TableName(), Bucket: os.Getenv(envBucket), Queues: map[string]QueueURLs{}}
	prefix := strings.TrimSuffix(os.Getenv(envSQSPrefix), "/") + "/"
	for name, setting := range settings {
		if setting.SQS == "" {
			return config, resources, fmt.Errorf(`%s: the queue %q has no "sqs" name`, envQueues, name)
		}
		urls := QueueURLs{Messages: prefix + setting.SQS}
		if setting.DLQ != "" {
			urls.DeadLetters = prefix + setting.DLQ
		}
		resources.Queues[name] = urls
		config.Queues[name] = durable.Queue{
			HeartbeatWindow:   time.Duration(setting.WindowMS) * time.Millisecond,
			MaxAttemptTimeout: time.Duration(setting.MaxTimeoutMS) * time.Millisecond,
		}
	}
	return config, resources, nil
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
