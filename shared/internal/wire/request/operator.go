package request

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

const maxGrantQueues = 100

// Retry reads an operator's request to run a task again.
func Retry(body []byte) (task.Retry, error) {
	return decode(body, func(r *canon.Reader) (retry task.Retry) {
		for name := range r.Object("run_id") {
			switch name {
			case "run_id":
				if retry.RunID = r.Text(); !identity.IsID(retry.RunID) {
					r.Failf("run_id must be the task's run_id, a UUID in lower case, not %.64q", retry.RunID)
				}
			case "program_version":
				retry.ProgramVersion = r.Text()
				r.Check(field.ProgramPart(name, retry.ProgramVersion))
			case "versions":
				retry.Versions = readVersions(r)
			case "from_step":
				retry.FromStep = readStepName(r)
			case "fresh":
				retry.Fresh = r.Bool()
			default:
				r.Unknown()
			}
		}
		if retry.Fresh && retry.FromStep != "" {
			r.Check(canon.At("/from_step", errors.New("a fresh retry keeps no step, so it takes no from_step")))
		}
		return retry
	})
}

func readVersions(r *canon.Reader) *task.Versions {
	versions := task.Versions{}
	for id := range r.Object() {
		versions[id] = r.Text()
		r.Check(cmp.Or(field.ProgramPart("a program's id", id), field.ProgramPart("a version", versions[id])))
	}
	return &versions
}

// Grant reads a request for a token. An empty or null tenant is refused, so
// that a script's unset variable cannot grant access to every tenant.
func Grant(body []byte) (task.Grant, error) {
	return decode(body, func(r *canon.Reader) (grant task.Grant) {
		for name := range r.Object("role") {
			switch name {
			case "role":
				grant.Role = task.Role(r.Text())
			case "tenant_id":
				grant.TenantID = readName(r, name)
			case "namespace":
				grant.Namespace = readName(r, name)
			case "queues":
				grant.Queues = readList(r, name, maxGrantQueues, func(r *canon.Reader) string { return readName(r, "a queue") })
			case "name":
				grant.Name = readName(r, name)
			case "expires_at":
				grant.ExpiresAt = readTime(r)
			default:
				r.Unknown()
			}
		}
		r.Check(checkRole(grant))
		return grant
	})
}

// checkRole refuses a restriction, such as a list of queues, that has no effect on the grant's role.
func checkRole(grant task.Grant) error {
	scoped := grant.Role == task.RoleClient || grant.Role == task.RoleReader
	worker := grant.Role == task.RoleWorker
	switch {
	case !scoped && !worker && grant.Role != task.RoleAdmin:
		return canon.At("/role", fmt.Errorf("role must be client, reader, worker or admin, not %.64q", grant.Role))
	case !scoped && grant.TenantID != "":
		return canon.At("/tenant_id", fmt.Errorf("the role %s covers all tenants, so it takes no tenant_id", grant.Role))
	case grant.Namespace != "" && grant.TenantID == "":
		return canon.At("/namespace", errors.New("a namespace needs a tenant_id, and the role client or reader"))
	case worker && len(grant.Queues) == 0:
		return canon.At("/queues", errors.New("the role worker needs at least one queue"))
	case !worker && len(grant.Queues) > 0:
		return canon.At("/queues", fmt.Errorf("queues are for the role worker, not %s", grant.Role))
	}
	return nil
}
