package tasks

import (
	"fmt"
	"strconv"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/task"
)

// Everything in this file is part of the stored format.
const (
	kindTask     = "task"
	kindMember   = "member"
	kindLane     = "lane"
	kindTrash    = "trash"
	kindSighting = "sighting"

	allFailedList = "all"
)

func taskKey(id string) port.Key { return durable.KeyOf(kindTask, id) }

// Each member and lane has a partition of its own, so a fan-out has no hot key.
func memberKey(fanOutID string, index int) port.Key {
	return durable.KeyOf(kindMember, fanOutID+"#"+strconv.Itoa(index))
}

func laneKey(fanOutID string, lane int) port.Key {
	return durable.KeyOf(kindLane, fanOutID+"#"+strconv.Itoa(lane))
}

func sightingKey(spec *rules.Spec) port.Key {
	return durable.KeyOf(kindSighting, durable.Digest(spec.Queue, spec.ProgramID, spec.Version))
}

// owner is one life of a task id. Its history and markers sit in the task's
// partition and its blobs in one folder, all under its nonce, so that clearing
// them cannot touch a successor's.
type owner struct {
	TaskID string `json:"id,omitzero"`
	Nonce  string `json:"nonce,omitzero"`
}

func ownerOf(spec *rules.Spec) owner { return owner{TaskID: spec.TaskID, Nonce: spec.Nonce} }

func (o owner) folder() string { return "tasks/" + o.TaskID + "/" + o.Nonce + "/" }

func (o owner) pageKey(fanOutID string, page int) string {
	return o.folder() + fanOutID + "-" + strconv.Itoa(page)
}

func (o owner) historyKey(sequence int64) port.Key { return o.key("a", fmt.Sprintf("%012d", sequence)) }

func (o owner) markerKey(fanOutID string) port.Key { return o.key("f", fanOutID) }

func (o owner) key(section, name string) port.Key {
	return port.Key{Partition: taskKey(o.TaskID).Partition, Sort: o.Nonce + "#" + section + "#" + name}
}

func (o owner) historySpan(limit int) port.Span { return o.span("a", limit) }

func (o owner) markerSpan(limit int) port.Span { return o.span("f", limit) }

func (o owner) span(section string, limit int) port.Span {
	first := o.key(section, "")
	return port.Span{Partition: first.Partition, After: first.Sort, Before: first.Sort + "~", Limit: limit}
}

func uploadKey(page string) string { return "uploads/" + page }

func scopeList(tenantID, namespace string) string { return durable.Digest(tenantID, namespace) }

func correlationList(tenantID, namespace, key string) string {
	return durable.Digest(tenantID, namespace, key)
}

func placeTask(t *rules.Task) durable.Placement {
	placement := durable.Placement{Due: t.Due.UTC()}
	// An ended member stays where its claim put it, which saves two index writes.
	if t.State == task.Running || (t.Member != nil && t.Member.Unreported) {
		placement.Class = durable.ClassLease
	}
	if t.Member != nil {
		return placement
	}
	if t.Due == 0 {
		placement.TTL = t.ExpiresAt.UTC()
	}
	entry := func(list string) port.Key { return durable.ListEntry(list, t.CreatedAt.UTC(), t.TaskID) }
	placement.Lists[port.IndexList] = entry(scopeList(t.TenantID, t.Namespace))
	if t.CorrelationKey != nil {
		placement.Lists[port.IndexCorrelation] = entry(correlationList(t.TenantID, t.Namespace, *t.CorrelationKey))
	}
	if t.State == task.Failed {
		placement.Lists[port.IndexFailed] = placement.Lists[port.IndexList]
		placement.Lists[port.IndexAllFailed] = entry(allFailedList)
	}
	return placement
}
