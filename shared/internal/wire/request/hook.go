package request

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

const (
	maxHookURLBytes  = 2048
	maxRowColumns    = 16
	maxRowValueBytes = 1024
)

var (
	taskTriggers     = []task.Trigger{task.OnSucceeded, task.OnFailed, task.OnCancelled}
	pipelineTriggers = []task.Trigger{task.OnPipelineHalted, task.OnPipelineRow}
	triggers         = slices.Concat(taskTriggers, pipelineTriggers)

	// eventBus matches the name of an EventBridge bus, or its ARN.
	eventBus = regexp.MustCompile(`^(arn:aws[a-z-]*:events:[a-z0-9-]+:[0-9]{12}:event-bus/)?[A-Za-z0-9._/-]{1,256}$`)
)

// Hook reads the declaration of a hook. Whether its queues exist is for the service to check.
func Hook(body []byte) (task.HookSpec, error) { return decode(body, readHook) }

func readHook(r *canon.Reader) (hook task.HookSpec) {
	for name := range r.Object("on", "to") {
		switch name {
		case "on":
			hook.On = readTriggers(r)
		case "match":
			hook.Match = readHookMatch(r)
		case "to":
			hook.To = readHookTarget(r)
		case "project":
			hook.Project = readName(r, name)
		default:
			r.Unknown()
		}
	}
	r.Check(canon.At("/match", checkMatchApplies(hook)))
	return hook
}

func readTriggers(r *canon.Reader) (on []task.Trigger) {
	for range r.Array() {
		trigger := task.Trigger(r.Text())
		if !slices.Contains(triggers, trigger) {
			r.Failf("on takes any of %v, not %.64q", triggers, trigger)
		} else if slices.Contains(on, trigger) {
			r.Failf("on has %s twice", trigger)
		}
		on = append(on, trigger)
	}
	if len(on) == 0 {
		r.Failf("on needs at least one of %v", triggers)
	}
	return on
}

func readHookMatch(r *canon.Reader) (match task.HookMatch) {
	var tasks task.Match
	for name := range r.Object() {
		switch name {
		case "namespace":
			match.Namespace = readName(r, name)
		case "pipeline":
			if match.Pipeline = r.Text(); match.Pipeline == "" {
				r.Failf("pipeline must not be empty; leave it out to match every pipeline")
			}
		case "row":
			match.Row = readRowValues(r)
		default:
			readMatchField(r, name, &tasks)
		}
	}
	match.Queue, match.TenantID, match.Programs = tasks.Queue, tasks.TenantID, tasks.Programs
	return match
}

func readRowValues(r *canon.Reader) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for column := range r.Object() {
		value := r.Value("a column's value", maxRowValueBytes)
		if values[column] = value; len(values) > maxRowColumns {
			r.Failf("row may name at most %d columns", maxRowColumns)
		}
		if len(value) > 0 && (value[0] == '{' || value[0] == '[') {
			r.Failf("a column's value is a string, a number, true, false or null; to match one of several values, declare a hook for each")
		}
	}
	if len(values) == 0 {
		r.Failf("row needs at least one column; leave it out to match every row")
	}
	return values
}

// checkMatchApplies refuses a field of the match that would narrow none of the hook's events, since it must be a mistake.
func checkMatchApplies(hook task.HookSpec) error {
	check := func(name string, given bool, needed ...task.Trigger) error {
		if given && !slices.ContainsFunc(hook.On, func(t task.Trigger) bool { return slices.Contains(needed, t) }) {
			return canon.At("/"+name, fmt.Errorf("%s applies only to %v, and on has none of those", name, needed))
		}
		return nil
	}
	return cmp.Or(
		check("programs", hook.Match.Programs != nil, taskTriggers...),
		check("pipeline", hook.Match.Pipeline != "", pipelineTriggers...),
		check("row", hook.Match.Row != nil, task.OnPipelineRow),
	)
}

func readHookTarget(r *canon.Reader) (to task.HookTarget) {
	given := 0
	for name := range r.Object() {
		switch given++; name {
		case "url":
			to.URL = r.Text()
			r.Check(checkHookURL(to.URL))
		case "event_bus":
			if to.EventBus = r.Text(); !eventBus.MatchString(to.EventBus) {
				r.Failf("event_bus must be the name or the ARN of an EventBridge bus, not %.64q", to.EventBus)
			}
		case "task":
			to.Task = readHookTask(r)
		default:
			r.Unknown()
		}
	}
	if given != 1 {
		r.Failf("to needs exactly one of url, event_bus and task, and has %d", given)
	}
	return to
}

// checkHookURL never quotes the URL, since many receivers have a secret in theirs.
func checkHookURL(text string) error {
	if len(text) > maxHookURLBytes {
		return fmt.Errorf("the url is %d bytes long, over the limit of %d", len(text), maxHookURLBytes)
	}
	if strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' || c >= unicode.MaxASCII }) {
		return errors.New("the url must be printable ASCII without spaces: percent-encode its path, and give its host in punycode")
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil || (parsed.Scheme != "https" && parsed.Scheme != "http") || parsed.Hostname() == "":
		return errors.New("the url must be like https://example.com/path")
	case parsed.User != nil:
		return errors.New("the url must not hold a user name or a password; the receiver can check the request's signature")
	}
	if port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "80"), 10, 16); err != nil || port == 0 {
		return errors.New("the url's port must be from 1 to 65535")
	}
	return nil
}

func readHookTask(r *canon.Reader) *task.HookTask {
	queue, execution := "", field.Execution{}.WithDefaults()
	for name := range r.Object("queue", "program") {
		if name == "queue" {
			queue = readName(r, name)
		} else {
			execution.ReadField(r, name)
		}
	}
	r.Check(execution.Check())
	return &task.HookTask{
		Queue: queue, Program: task.Program(execution.Program),
		RetryPolicy: task.RetryPolicy(execution.RetryPolicy), AttemptTimeoutMS: execution.AttemptTimeoutMS,
	}
}
