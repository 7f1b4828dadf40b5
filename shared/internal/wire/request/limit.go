package request

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand/errand/shared/internal/wire/canon"
	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

const (
	maxMatchPrograms = 50
	maxPerPointers   = 8
	maxPointerBytes  = 256
	maxRateCount     = 1_000_000
	maxRatePerMS     = 31 * 24 * 60 * 60 * 1000
)

var declarationName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// submissionPointers are the places in a submission, outside its data, that a limit's per may name.
var submissionPointers = []string{
	"/tenant_id", "/namespace", "/queue", "/correlation_key", "/program", "/program/id", "/program/version",
	"/retry_policy", "/retry_policy/max_attempts", "/retry_policy/retry_delay_ms", "/attempt_timeout_ms",
}

// CheckDeclarationName checks the name of something that an admin declares. noun is what that is, such as "limit".
func CheckDeclarationName(noun, name string) error { return refusal(checkDeclarationName(noun, name)) }

func checkDeclarationName(noun, name string) error {
	if !declarationName.MatchString(name) {
		return fmt.Errorf("a %s's name has 1 to 128 letters, digits, '.', '_' and '-', and starts with a letter or a digit; %.140q does not",
			noun, name)
	}
	return nil
}

// CheckPriority checks the name of a priority.
func CheckPriority(priority task.Priority) error { return refusal(checkPriority(priority)) }

func checkPriority(priority task.Priority) error {
	if priority != task.PriorityHigh && priority != task.PriorityNormal && priority != task.PriorityLow {
		return fmt.Errorf("priority must be high, normal or low, not %.64q", priority)
	}
	return nil
}

// Limit reads the declaration of a limit. Whether its queue exists is for the service to check.
func Limit(body []byte) (task.Limit, error) { return decode(body, readLimit) }

func readLimit(r *canon.Reader) (limit task.Limit) {
	for name := range r.Object() {
		switch name {
		case "match":
			for name := range r.Object() {
				readMatchField(r, name, &limit.Match)
			}
		case "per":
			limit.Per = readList(r, "pointers in per", maxPerPointers, readPointer)
			if len(limit.Per) == 0 {
				limit.Per = nil
			}
		case "concurrency":
			limit.Concurrency = int(readBetween(r, name, 1, task.MaxConcurrency))
		case "rate":
			limit.Rate = readRate(r)
		case "paused":
			limit.Paused = r.Bool()
		case "project":
			limit.Project = readName(r, name)
		default:
			r.Unknown()
		}
	}
	if limit.Concurrency == 0 && limit.Rate == nil && !limit.Paused {
		r.Check(canon.At("/concurrency", errors.New("a limit needs at least one of concurrency, rate and paused")))
	}
	return limit
}

// readMatchField reads the field of a match that is called name, and refuses one that it does not know.
// An empty value is refused, so that a script's unset variable cannot make a match select everything.
func readMatchField(r *canon.Reader, name string, match *task.Match) {
	switch name {
	case "queue":
		match.Queue = readName(r, name)
	case "tenant_id":
		match.TenantID = readName(r, name)
	case "programs":
		match.Programs = readList(r, name, maxMatchPrograms, func(r *canon.Reader) string {
			id := r.Text()
			r.Check(field.ProgramPart("a program's id", id))
			return id
		})
		if len(match.Programs) == 0 {
			r.Failf("programs needs at least one id; leave it out to match every program")
		}
	default:
		r.Unknown()
	}
}

func readPointer(r *canon.Reader) string {
	pointer := r.Text()
	switch {
	case len(pointer) > maxPointerBytes:
		r.Failf("the pointer is %d bytes long, over the limit of %d", len(pointer), maxPointerBytes)
	case !jsontext.Pointer(pointer).IsValid():
		r.Failf("%q is not a JSON pointer such as /data/account: it must start with /, and have ~ only in ~0 and ~1", pointer)
	case pointer != "/data" && !strings.HasPrefix(pointer, "/data/") && !slices.Contains(submissionPointers, pointer):
		r.Failf("no submission has a value at %q; use /data, a pointer below it, or one of %s", pointer, strings.Join(submissionPointers, ", "))
	}
	return pointer
}

func readRate(r *canon.Reader) *task.Rate {
	rate := &task.Rate{}
	for name := range r.Object("count", "per_ms") {
		switch name {
		case "count":
			rate.Count = int(readBetween(r, name, 1, maxRateCount))
		case "per_ms":
			rate.PerMS = readBetween(r, name, 1, maxRatePerMS)
		default:
			r.Unknown()
		}
	}
	return rate
}

func readBetween(r *canon.Reader, name string, low, high int64) int64 {
	n := r.Int()
	if n < low || n > high {
		r.Failf("%s must be from %d to %d, not %d", name, low, high, n)
	}
	return n
}
