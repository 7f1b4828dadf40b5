package infra

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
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

	minHeartbeatWindow   = time.Second
	maxHeartbeatWindow   = time.Hour
	minRetention         = time.Hour
	maxRetention         = 3650 * day
	maxRequestsPerSecond = 1_000_000
	minServiceMemoryMB   = 256
	maxMemoryMB          = 10240
)

// enumMember tells the name of a CDK constant from a number of days given as text.
var enumMember = regexp.MustCompile(`^[A-Z_]+$`)

// Props configures a deployment. The zero value is a working one.
type Props struct {
	// Queues are the only queues that take work. Default: one, named "default".
	// Lambda's 4 KB of environment has room for about a dozen.
	Queues []Queue
	// Retention is how long a task, and so its identity, lasts after it ends:
	// one hour to ten years. Default 30 days.
	Retention time.Duration
	// RequestsPerSecond throttles the API, for all callers together. Default 1,000.
	RequestsPerSecond int
	// ServiceMemoryMB sizes the api and sweeper functions, 256 to 10,240. Default 512.
	ServiceMemoryMB int
	// LogRetention applies to every log group. Default one month.
	LogRetention awslogs.RetentionDays
	// AlarmEmail is subscribed to the alarm topic. By default nobody is.
	AlarmEmail string
	// NoTracing turns off X-Ray, which bills for each trace that Lambda samples.
	NoTracing bool
	// NoDashboard leaves out the dashboard. An account's first three are free.
	NoDashboard bool
}

// Queue declares one queue.
type Queue struct {
	// Name is what submissions give as their queue. Removing or renaming a
	// queue strands its unfinished tasks.
	Name string
	// HeartbeatWindow is how long a worker may be silent before its attempt is
	// lost: one second to one hour. Default 30 seconds. Each quarter of it
	// that an attempt lasts costs a write.
	HeartbeatWindow time.Duration
	// Untracked makes the window 0: workers do not beat, and a dead one is
	// noticed only at the attempt timeout.
	Untracked bool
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
		checkEmail("AlarmEmail", p.AlarmEmail),
	}
	if !enumMember.MatchString(string(p.LogRetention)) {
		problems = append(problems, fmt.Errorf("LogRetention is %q, and must be one of awslogs' RetentionDays constants", p.LogRetention))
	}
	for i, queue := range p.Queues {
		prop := fmt.Sprintf("Queues[%d]", i)
		problems = append(problems, checkQueueName(prop+".Name", queue.Name), queue.checkWindow(prop))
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

// checkQueueName admits the names that a submission can give.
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
