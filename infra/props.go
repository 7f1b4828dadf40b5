package infra

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"

	"github.com/errand/errand/shared/task"
)

const day = 24 * time.Hour

const (
	defaultQueue             = "default"
	defaultHeartbeatWindow   = 30 * time.Second
	defaultRetention         = 30 * day
	defaultRequestsPerSecond = 1000
	defaultServiceMemoryMB   = 512
	defaultTracePercent      = 1

	// API Gateway's quotas for an account: the rate and the burst in the regions that allow least, and the burst elsewhere.
	smallRegionRate, smallRegionBurst = 2500, 1250
	largeRegionBurst                  = 5000
	// smallestConcurrency is Lambda's quota in some new accounts.
	smallestConcurrency = 10

	// newestFormat is durable.NewestFormat, which this package cannot import.
	newestFormat = 2
	maxQueues    = 200

	minHeartbeatWindow   = time.Second
	maxHeartbeatWindow   = time.Hour
	minRetention         = time.Hour
	maxRetention         = 3650 * day
	maxRequestsPerSecond = 1_000_000
	minServiceMemoryMB   = 256
	maxMemoryMB          = 10240
)

// constantName matches the name of a CDK constant, and not a number of days given as text.
var constantName = regexp.MustCompile(`^[A-Z_]+$`)

// Props configures a deployment. The zero value is a working one.
type Props struct {
	// Format is the stored format, 1 or 2. New deployments should set 2. In an existing one, upgrade every worker that
	// uses the table first: older workers refuse records of format 2. Once raised it never falls. Default 1, with a warning.
	Format int
	// Queues are the only queues that take work: at most 200. Default: one, named "default". Add new ones at the
	// end: those after the first dozen or so live in nested stacks, and moving one in or out replaces its SQS queues.
	Queues []Queue
	// Retention is how long a task, and so its identity, lasts after it ends:
	// one hour to ten years. Default 30 days.
	Retention time.Duration
	// RequestsPerSecond throttles the API, for all callers together. Default 1,000.
	RequestsPerSecond int
	// BurstRequests is how many requests the API takes at once. Default: twice RequestsPerSecond, up to 1,250, which
	// every region allows. Above 2,500 requests a second, the default is 5,000.
	BurstRequests int
	// AccountConcurrency is the account's quota of concurrent Lambda executions in the region. Workers
	// that set no MaxConcurrency share half of it. Default 10, the least that an account has, with a warning.
	AccountConcurrency int
	// ServiceMemoryMB sizes the api and sweeper functions, 256 to 10,240. Default 512.
	ServiceMemoryMB int
	// LogRetention applies to every log group. Default one month.
	LogRetention awslogs.RetentionDays
	// AlarmEmail is subscribed to the alarm topic. By default nobody is.
	AlarmEmail string
	// Hooks names the event buses and the private networks that hooks may reach. By default they reach only public URLs.
	Hooks HookProps
	// Stats keeps statistics: trends, failure groups, scopes, searches across tenants, and each queue's waiting tasks. It
	// adds a stream to the table, and a function that reads it. They count from when it is turned on. Off, it costs nothing.
	Stats bool
	// FailureAlarmPercent, from 1 to 100, adds an alarm for when that share of the tasks that succeed or fail in five
	// minutes fail, if there are at least ten. It needs Stats. By default there is no such alarm.
	FailureAlarmPercent int
	// TracePercent is the share of submissions that X-Ray traces, and bills for: 1 to 100. Default 1.
	// At 100, Lambda also traces other invocations of the api function and of the workers.
	TracePercent int
	// NoTracing turns off X-Ray.
	NoTracing bool
	// NoDashboard leaves out the dashboard. An account's first three are free.
	NoDashboard bool
	// AWSManagedKey encrypts the table with the account's key aws/dynamodb, whose use shows in CloudTrail and is billed
	// by request. By default the table is encrypted with a key that DynamoDB owns, which is free. A change keeps the data.
	AWSManagedKey bool
	// TableName and BucketName attach a new stack to the table and the bucket that a deleted one left. Set both or neither,
	// and deploy with --import-existing-resources. Changing them in a deployed stack gives it an empty table and bucket.
	TableName, BucketName string
}

// Queue declares one queue.
type Queue struct {
	// Name is what submissions give as their queue. If a queue is removed or
	// renamed, its unfinished tasks cannot run until the name is declared again.
	Name string
	// HeartbeatWindow is how long a worker may be silent before its attempt is
	// lost: one second to one hour. Default 30 seconds. Each quarter of it
	// that an attempt lasts costs a write.
	HeartbeatWindow time.Duration
	// Untracked makes the window 0: workers do not beat, and a dead one is
	// noticed only at the attempt timeout.
	Untracked bool
	// Priorities gives the queue an SQS queue for each priority, so that urgent tasks pass a backlog. Each is polled while it is
	// idle, and a Lambda worker may then run 2.25 times its MaxConcurrency. It needs Format 2. Without it, priority only orders
	// the tasks that wait at a limit. Turn it off only while no task of high or low priority is queued.
	Priorities bool
}

func (p Props) withDefaults() Props {
	p.Queues = slices.Clone(p.Queues)
	if len(p.Queues) == 0 {
		p.Queues = []Queue{{Name: defaultQueue}}
	}
	for i, queue := range p.Queues {
		if !queue.Untracked {
			p.Queues[i].HeartbeatWindow = cmp.Or(queue.HeartbeatWindow, defaultHeartbeatWindow)
		}
	}
	p.Retention = cmp.Or(p.Retention, defaultRetention)
	p.RequestsPerSecond = cmp.Or(p.RequestsPerSecond, defaultRequestsPerSecond)
	burst := min(2*p.RequestsPerSecond, smallRegionBurst)
	if p.RequestsPerSecond > smallRegionRate {
		burst = largeRegionBurst
	}
	p.BurstRequests = cmp.Or(p.BurstRequests, burst)
	p.Format = cmp.Or(p.Format, 1)
	p.TracePercent = cmp.Or(p.TracePercent, defaultTracePercent)
	p.ServiceMemoryMB = cmp.Or(p.ServiceMemoryMB, defaultServiceMemoryMB)
	p.LogRetention = cmp.Or(p.LogRetention, awslogs.RetentionDays_ONE_MONTH)
	return p
}

// check reports every wrong prop at once.
func (p Props) check() error {
	problems := []error{
		within("Retention", p.Retention, minRetention, maxRetention),
		within("RequestsPerSecond", p.RequestsPerSecond, 1, maxRequestsPerSecond),
		within("ServiceMemoryMB", p.ServiceMemoryMB, minServiceMemoryMB, maxMemoryMB),
		within("Format", p.Format, 1, newestFormat),
		within("The number of Queues", len(p.Queues), 1, maxQueues),
		within("BurstRequests", p.BurstRequests, 1, maxRequestsPerSecond),
		within("AccountConcurrency", p.AccountConcurrency, 0, math.MaxInt32),
		within("TracePercent", p.TracePercent, 1, 100),
		checkEmail("AlarmEmail", p.AlarmEmail),
		p.checkStats(),
		p.Hooks.check(p.Format),
	}
	if (p.TableName == "") != (p.BucketName == "") {
		problems = append(problems, errors.New("TableName and BucketName must be set together, since records refer to objects in the bucket"))
	}
	if !constantName.MatchString(string(p.LogRetention)) {
		problems = append(problems, fmt.Errorf("LogRetention is %q, and must be one of awslogs' RetentionDays constants", p.LogRetention))
	}
	for i, queue := range p.Queues {
		prop := fmt.Sprintf("Queues[%d]", i)
		problems = append(problems, checkQueueName(prop+".Name", queue.Name), queue.checkWindow(prop))
		if queue.Priorities && p.Format < 2 {
			problems = append(problems, fmt.Errorf("%s.Priorities needs Format 2: upgrade every worker that uses the table, then set it", prop))
		}
		if slices.ContainsFunc(p.Queues[:i], func(earlier Queue) bool { return earlier.Name == queue.Name }) {
			problems = append(problems, fmt.Errorf("%s.Name: %q is declared twice", prop, queue.Name))
		}
	}
	return errors.Join(problems...)
}

func (q Queue) checkWindow(prop string) error {
	if !q.Untracked {
		return within(prop+".HeartbeatWindow", q.HeartbeatWindow, minHeartbeatWindow, maxHeartbeatWindow)
	}
	if q.HeartbeatWindow != 0 {
		return fmt.Errorf("%s.HeartbeatWindow is set, but the queue is Untracked", prop)
	}
	return nil
}

func within[T cmp.Ordered](prop string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s is %v, and must be from %v to %v", prop, value, least, most)
	}
	return nil
}

func checkEmail(prop, email string) error {
	if email == "" || *awscdk.Token_IsUnresolved(email) {
		return nil
	}
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
		return fmt.Errorf("%s: %q is not a plain email address", prop, email)
	}
	return nil
}

// checkQueueName accepts the names that a submission can give.
func checkQueueName(prop, name string) error {
	if *awscdk.Token_IsUnresolved(name) || strings.Contains(name, "{{resolve:") {
		return fmt.Errorf("%s must be known at synth, and %q is a reference", prop, name)
	}
	submission := task.SubmitTask{
		TenantID: "any", Namespace: "any", Queue: name,
		Program: task.Program{ID: "any", Version: "1"}, Data: json.RawMessage("null"),
	}
	if err := submission.Validate(); err != nil {
		return fmt.Errorf("%s: %w", prop, err)
	}
	return nil
}
