package tasks

import (
	"fmt"
	"strconv"

	"github.com/errand/errand/shared/internal/store/durable"
	"github.com/errand/errand/shared/internal/store/port"
	"github.com/errand/errand/shared/internal/tasks/fanout"
	"github.com/errand/errand/shared/internal/tasks/rules"
	"github.com/errand/errand/shared/internal/tasks/work"
	"github.com/errand/errand/shared/task"
)

// Everything in this file is part of the stored format.
const (
	kindLane  = fanout.KindLane
	kindTrash = "trash"

	allFailedList = "all"
	// failedMembersList, alone or before a scope's name, lists the tasks that succeeded with failed members.
	failedMembersList = "members"
)

func taskKey(id string) port.Key { return durable.KeyOf(rules.KindTask, id) }

// Each member and lane has a partition of its own, so a fan-out has no hot key.
func memberKey(fanOutID string, index int) port.Key {
	return durable.KeyOf(rules.KindMember, rules.MemberID(fanOutID, index))
}

func laneKey(fanOutID string, lane int) port.Key {
	return durable.KeyOf(kindLane, fanOutID+"#"+strconv.Itoa(lane))
}

// programCode names a program on a queue, for Backend.NobodyHas.
func programCode(spec *work.Spec) string {
	return durable.Digest(spec.Queue, spec.ProgramID, spec.Version)
}

// A task's other records are in its own partition, under its nonce and one of these sections.
const (
	historySection = "a"
	markerSection  = "f"
	stepsSection   = "s"
	signalSection  = "k"
)

func ownedKey(o work.Owner, section, name string) port.Key {
	return port.Key{Partition: taskKey(o.TaskID).Partition, Sort: o.Nonce + "#" + section + "#" + name}
}

func ownedSpan(o work.Owner, section string, limit int) port.Span {
	first := ownedKey(o, section, "")
	return port.Span{Partition: first.Partition, After: first.Sort, Before: first.Sort + "~", Limit: limit}
}

func historyKey(o work.Owner, sequence int64) port.Key {
	return ownedKey(o, historySection, fmt.Sprintf("%012d", sequence))
}

func stepsPageKey(o work.Owner, logID string, first int) port.Key {
	return ownedKey(o, stepsSection, fmt.Sprintf("%s#%06d", logID, first))
}

func markerKey(plan *fanout.Plan) port.Key { return ownedKey(plan.Owner(), markerSection, plan.ID) }

func pageKey(plan *fanout.Plan, page int) string {
	return plan.Owner().Folder() + plan.ID + "-" + strconv.Itoa(page)
}

func uploadKey(page string) string { return "uploads/" + page }

func scopeList(tenantID, namespace string) string { return durable.Digest(tenantID, namespace) }

func correlationList(tenantID, namespace, key string) string {
	return durable.Digest(tenantID, namespace, key)
}

func placeTask(t *rules.Task) durable.Placement {
	placement := durable.Placement{Due: t.Deadline().UTC()}
	// An ended member stays where its claim put it, which saves two index writes.
	if t.State == task.Running || (t.Member != nil && t.Member.Unreported) {
		placement.Class = durable.ClassLease
	}
	if t.Member != nil {
		return placement
	}
	if t.Deadline() == 0 && !t.NeedsSweeper() {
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
	if t.HasFailedMembers() {
		placement.Lists[port.IndexFailed] = entry(failedMembersList + scopeList(t.TenantID, t.Namespace))
		placement.Lists[port.IndexAllFailed] = entry(failedMembersList)
	}
	return placement
}
