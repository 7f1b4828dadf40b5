// Package identity derives ids from requests, so that a repeat finds the same
// record. Stored ids depend on it, so nothing here ever changes.
//
// A plain submission's id hashes exactly its canonical bytes, which start with
// "{". Every other id hashes a domain and some fields, joined by NUL bytes.
// Only a last field can hold a NUL itself, so different inputs never join to the same bytes.
package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/errand/errand/shared/internal/wire/field"
	"github.com/errand/errand/shared/task"
)

const (
	domainRunAt    = "errand/run-at/1"
	domainKey      = "errand/idempotency-key/1"
	domainFanOut   = "errand/fan-out/1"
	domainDerived  = "errand/derived/1"
	domainPipeline = "errand/pipeline/1"
)

// Identity names a task.
type Identity struct {
	TaskID string
	// CanonicalSHA256 is the hash of the whole request, in lower-case hex. It
	// tells a repeat from a conflict under one idempotency key.
	CanonicalSHA256 string
}

type digest = [sha256.Size]byte

// OfSubmission identifies a submission that Decode has produced. An empty key
// and a zero runAt are absent.
func OfSubmission(decoded *task.SubmitTask, key string, runAt time.Time) Identity {
	sum := hashCanonical(field.Envelope{
		TenantID:       decoded.TenantID,
		Namespace:      decoded.Namespace,
		Queue:          decoded.Queue,
		CorrelationKey: decoded.CorrelationKey,
		Execution:      execution(decoded.Program, decoded.RetryPolicy, decoded.AttemptTimeoutMS),
	}, decoded.Data)
	canonical := hex.EncodeToString(sum[:])
	switch {
	case key != "":
		sum = hashFields(domainKey, decoded.TenantID, decoded.Namespace, key)
	case !runAt.IsZero():
		sum = hashFields(domainRunAt, canonical, strconv.FormatInt(runAt.UnixMilli(), 10))
	}
	return Identity{TaskID: idOf(sum), CanonicalSHA256: canonical}
}

// OfFanOut identifies a fan-out that package request has produced. itemsSHA256
// hashes the hashes of its canonical items in order, so paging does not matter.
// Fan-outs and submissions share a scope's idempotency keys.
func OfFanOut(decoded *task.SubmitFanOut, itemsSHA256 [sha256.Size]byte, key string) Identity {
	envelope := hashCanonical(field.Envelope{
		TenantID:       decoded.TenantID,
		Namespace:      decoded.Namespace,
		Queue:          decoded.Queue,
		CorrelationKey: decoded.CorrelationKey,
		Execution:      execution(decoded.Program, decoded.RetryPolicy, decoded.AttemptTimeoutMS),
	}, []byte("null"))
	sum := hashFields(domainFanOut, hex.EncodeToString(envelope[:]), string(decoded.Mode),
		strconv.Itoa(decoded.MaxConcurrency), strconv.Itoa(decoded.MaxFailures), hex.EncodeToString(itemsSHA256[:]))
	canonical := hex.EncodeToString(sum[:])
	if key != "" {
		sum = hashFields(domainKey, decoded.TenantID, decoded.Namespace, key)
	}
	return Identity{TaskID: idOf(sum), CanonicalSHA256: canonical}
}

// OfPipeline returns the id of the pipeline that keeps the given state in a scope.
func OfPipeline(tenant, namespace, stateID string) string {
	return idOf(hashFields(domainPipeline, tenant, namespace, stateID))
}

// OfKey returns the id of the task that a submission with this idempotency key makes in a scope.
func OfKey(tenant, namespace, key string) string {
	return idOf(hashFields(domainKey, tenant, namespace, key))
}

// Derived returns the id of a task that Errand itself starts. cause says what starts it, such as "step", and parts say which one.
func Derived(cause string, parts ...string) string {
	return idOf(hashFields(append([]string{domainDerived, cause}, parts...)...))
}

// IsID reports whether s is a UUID in the one spelling that ids have: lower
// case, with hyphens.
func IsID(s string) bool {
	id, err := uuid.Parse(s)
	return err == nil && id.String() == s
}

func execution(program task.Program, policy task.RetryPolicy, timeoutMS int64) field.Execution {
	return field.Execution{
		Program:          field.Program(program),
		RetryPolicy:      field.RetryPolicy(policy),
		AttemptTimeoutMS: timeoutMS,
	}.WithDefaults()
}

// hashCanonical hashes a submission's canonical bytes without copying its data.
func hashCanonical(envelope field.Envelope, data []byte) (sum digest) {
	var buffer [256]byte
	hash := sha256.New()
	hash.Write(envelope.AppendHead(buffer[:0]))
	hash.Write(data)
	hash.Write(envelope.AppendTail(buffer[:0]))
	hash.Sum(sum[:0])
	return sum
}

func hashFields(fields ...string) digest {
	return sha256.Sum256([]byte(strings.Join(fields, "\x00")))
}

// idOf makes a version 8 UUID from the first 16 bytes of a hash.
func idOf(sum digest) string {
	id := uuid.UUID(sum[:16])
	id[6] = id[6]&0x0f | 0x80 // the version
	id[8] = id[8]&0x3f | 0x80 // the variant
	return id.String()
}
