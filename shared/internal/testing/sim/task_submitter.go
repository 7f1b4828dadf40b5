package sim

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/errand/errand/shared/internal/tasks"
	"github.com/errand/errand/shared/internal/wire/request"
	"github.com/errand/errand/shared/task"
)

var (
	submittedAgain = newEvent("a repeated submission finds its task")
	keyConflict    = newEvent("an idempotency key is refused for another request")
	submittedLater = newEvent("a task is submitted with run_at")
	submittedBatch = newEvent("tasks are submitted as a batch")
	uploadRefused  = newEvent("a submission is refused for a damaged page")
	pagesUploaded  = newEvent("items are uploaded in pages")
)

// uploadBlobs is the folder of uploaded pages.
const uploadBlobs = "uploads/"

// submission is one request for a task. Only those that compete for an
// idempotency key share a tenant, so a tenant has one task at a time.
type submission struct {
	tenant string
	spec
	key   string
	runAt time.Duration
	// Either data or plan is set.
	data json.RawMessage
	plan *plan
}

func (a *taskAudit) newSubmissions() (all []*submission) {
	for i := range a.between(1, 3) {
		s := &submission{tenant: "t" + strconv.Itoa(i), key: oneOf(a.random, "", "key")}
		all = append(all, s)
		if a.chance(0.3) {
			s.plan = a.newPlan()
			s.spec = s.plan.spec
			continue
		}
		s.spec, s.data = a.newSpec("job"), a.newPayload(a.behaviour.blobs)
		if a.chance(0.2) {
			a.count(submittedLater)
			s.runAt = oneOf(a.random, 20*time.Second, 14*time.Minute, 16*time.Minute, 300*24*time.Hour)
		}
		if a.chance(0.005) {
			s.program.Version = missingVersion
		}
		if s.key != "" && a.chance(0.3) {
			rival := *s
			rival.data = a.newPayload(a.behaviour.blobs)
			all = append(all, &rival)
		}
	}
	return all
}

func (a taskClient) submitAll(all []*submission) {
	plain := slices.DeleteFunc(slices.Clone(all), func(s *submission) bool { return s.plan != nil })
	if len(plain) > 1 && a.chance(0.3) {
		a.submitBatch(plain)
	}
	for _, i := range a.Perm(len(all)) {
		a.sleep(a.upTo(oneOf(a.random, 0, 0, time.Minute)))
		a.submit(all[i])
	}
}

func (s *submission) item() task.BatchItem {
	item := task.BatchItem{IdempotencyKey: s.key, Task: task.SubmitTask{
		TenantID: s.tenant, Namespace: taskNamespace, Queue: s.queue, Program: s.program, Data: s.data,
		RetryPolicy: s.policy, AttemptTimeoutMS: s.timeout.Milliseconds(),
	}}
	if s.runAt != 0 {
		item.RunAt = epoch.Add(s.runAt)
	}
	return item
}

// submit gives up now and then, as a client may, so that a half-made task is left to the service.
func (a taskClient) submit(s *submission) {
	for {
		var reply tasks.Submitted
		in := &intent{request: []*submission{s}}
		reply.Err = a.perform("submit "+s.tenant, in, func(ctx context.Context) (err error) {
			if s.plan != nil {
				reply.Task, reply.Created, err = a.submitFanOut(ctx, s)
				return err
			}
			item := s.item()
			reply.Task, reply.Created, err = a.Tasks.Submit(ctx, &item.Task, tasks.Options{IdempotencyKey: s.key, RunAt: item.RunAt})
			return err
		})
		if a.checkSubmitted(s, in, reply); reply.Err == nil || isRefusal(reply.Err) || a.chance(0.1) {
			return
		}
		a.sleep(a.upTo(2 * time.Second))
	}
}

func (a taskClient) submitFanOut(ctx context.Context, s *submission) (_ task.Task, created bool, err error) {
	body := &task.SubmitFanOut{TenantID: s.tenant, Namespace: taskNamespace, FanOut: s.plan.request()}
	if a.chance(0.3) {
		err = a.upload(ctx, &body.FanOut)
	}
	if err == nil {
		err = request.CheckFanOut(body)
	}
	if err != nil {
		return task.Task{}, false, err
	}
	return a.Tasks.SubmitFanOut(ctx, tasks.Scope{}, body, s.key)
}

// upload replaces a fan-out's items with pages.
func (a taskClient) upload(ctx context.Context, f *task.FanOut) error {
	a.count(pagesUploaded)
	for items := range slices.Chunk(f.Items, len(f.Items)/a.between(1, 3)+1) {
		page, err := a.Tasks.UploadItems(ctx, tasks.Scope{}, items)
		if err != nil {
			return err
		}
		f.Pages = append(f.Pages, page.Page)
	}
	f.Items = nil
	return nil
}

func (a taskClient) submitBatch(all []*submission) {
	a.count(submittedBatch)
	var items []task.BatchItem
	for _, s := range all {
		items = append(items, s.item())
	}
	var replies []tasks.Submitted
	in := &intent{request: all}
	err := a.perform("submit a batch", in, func(ctx context.Context) error {
		replies = a.Tasks.SubmitBatch(ctx, items)
		return nil
	})
	for i := 0; err == nil && i < len(all); i++ {
		a.checkSubmitted(all[i], in, replies[i])
	}
}

// checkSubmitted checks that an acknowledged task is stored, and is the one asked for.
func (a taskClient) checkSubmitted(s *submission, in *intent, reply tasks.Submitted) {
	switch f := a.audit.runs[reply.Task.RunID]; {
	case errors.Is(reply.Err, task.ErrIdempotencyConflict):
		a.count(keyConflict)
		if !slices.ContainsFunc(a.audit.families, func(f *family) bool { return f.request.tenant == s.tenant && f.request != s }) {
			a.failf("wrong reply: the key of %s is refused, and no other request has used it", s.tenant)
		}
	case isRefusal(reply.Err) && s.plan != nil && a.hadDamage(uploadBlobs):
		a.count(uploadRefused)
	case isRefusal(reply.Err):
		a.failf("wrong reply: the submission of %s is refused: %v", s.tenant, reply.Err)
	case reply.Err != nil:
	case f == nil || f.request != s || f.id != reply.Task.TaskID:
		a.failf("lost: the submission of %s is acknowledged, and not stored", s.tenant)
	case reply.Created != (f.creator == in):
		a.failf("wrong reply: the submission of %s says that created is %t", s.tenant, reply.Created)
	case !reply.Created:
		a.count(submittedAgain)
	}
}
