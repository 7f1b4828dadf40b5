package identity_test

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

func bodyWith(data []byte) []byte {
	const head = `{"tenant_id":"acme","namespace":"billing","queue":"default","program":{"id":"echo","version":"1"},"data":`
	return append(append([]byte(head), data...), '}')
}

func decoded(tb testing.TB, body []byte) *task.SubmitTask {
	tb.Helper()
	var submission task.SubmitTask
	if err := submission.Decode(body); err != nil {
		tb.Fatal(err)
	}
	return &submission
}

// The vectors are those of docs/submissions.md. They were computed from its
// rules with another language's SHA-256, and must never change.
func TestIDsMatchTheirVectors(t *testing.T) {
	const (
		submissionSHA256 = "25affa092fe9498555b3c7e8945da41ca20297648921d9520088cd3e00bf11fc"
		fanOutSHA256     = "44771ed905c0c26868d302f58ee2cc259c001d5dd035687d67d9f9ec0ac60df7"
		keyedID          = "4595ffa1-9bd0-887e-99b2-f58bc14e82a9"
	)
	submission := decoded(t, bodyWith([]byte(`{"invoice":1042}`)))
	runAt := time.Date(2030, 1, 31, 10, 0, 0, 999_999, time.FixedZone("", 3600))
	fanOut := &task.SubmitFanOut{TenantID: "acme", Namespace: "billing", FanOut: task.FanOut{
		Queue: "default", Program: submission.Program, Mode: task.All, MaxConcurrency: 1000,
	}}
	one, two := sha256.Sum256([]byte("1")), sha256.Sum256([]byte("2"))
	items := sha256.Sum256(append(one[:], two[:]...))
	for name, c := range map[string]struct {
		got        identity.Identity
		id, sha256 string
	}{
		"plain":           {identity.OfSubmission(submission, "", time.Time{}), "25affa09-2fe9-8985-95b3-c7e8945da41c", submissionSHA256},
		"run_at":          {identity.OfSubmission(submission, "", runAt), "bdd08ff5-7839-8bc7-be8d-caad40fcf0bd", submissionSHA256},
		"key":             {identity.OfSubmission(submission, "invoice-1042", time.Time{}), keyedID, submissionSHA256},
		"key and run_at":  {identity.OfSubmission(submission, "invoice-1042", runAt), keyedID, submissionSHA256},
		"fan-out":         {identity.OfFanOut(fanOut, items, ""), "44771ed9-05c0-8268-a8d3-02f58ee2cc25", fanOutSHA256},
		"fan-out and key": {identity.OfFanOut(fanOut, items, "invoice-1042"), keyedID, fanOutSHA256},
	} {
		if c.got.TaskID != c.id || c.got.CanonicalSHA256 != c.sha256 {
			t.Errorf("%s: got %+v, want %s and %s", name, c.got, c.id, c.sha256)
		}
	}
	if got := identity.OfPipeline("acme", "billing", "accounts"); got != "e0408737-b1aa-829b-9c59-108bf7e7a297" {
		t.Errorf("pipeline: got %s", got)
	}
}

func TestTheHashIsThatOfTheCanonicalBytesWhateverTheEnvelope(t *testing.T) {
	submission := decoded(t, bodyWith([]byte(`[1e3],"attempt_timeout_ms":60000,"retry_policy":{"max_attempts":9,"retry_delay_ms":0}`)))
	submission.TenantID, submission.CorrelationKey = strings.Repeat(`"`, 128), new(strings.Repeat(`\`, 512))
	canonical, err := submission.CanonicalBytes()
	sum := sha256.Sum256(canonical)
	if got := identity.OfSubmission(submission, "", time.Time{}); err != nil || got.CanonicalSHA256 != hex.EncodeToString(sum[:]) {
		t.Errorf("got %+v, %v for %s", got, err, canonical)
	}
}

func TestScopesAndKeysNeverRunTogether(t *testing.T) {
	seen := map[string]bool{}
	for _, parts := range [][3]string{{"a#b", "c", "d"}, {"a", "b#c", "d"}, {"ab", "c", "d"}, {"a", "bc", "d"}, {"a", "b", "cd"}} {
		keyed := identity.OfSubmission(&task.SubmitTask{TenantID: parts[0], Namespace: parts[1]}, parts[2], time.Time{})
		for _, id := range []string{keyed.TaskID, identity.OfPipeline(parts[0], parts[1], parts[2])} {
			if seen[id] {
				t.Errorf("%q repeats the id %s", parts, id)
			}
			seen[id] = true
		}
	}
}

func TestAnIDHasOneSpelling(t *testing.T) {
	const id = "25affa09-2fe9-8985-95b3-c7e8945da41c"
	if !identity.IsID(id) {
		t.Errorf("%s was refused", id)
	}
	for _, other := range []string{"", strings.ToUpper(id), "urn:uuid:" + id, strings.ReplaceAll(id, "-", ""), id + "/cancel"} {
		if identity.IsID(other) {
			t.Errorf("%q was accepted", other)
		}
	}
}
