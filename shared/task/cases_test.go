package task_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/shared/task"
)

func readLines[T any](t *testing.T, path string) []T {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var values []T
	for line := range bytes.Lines(content) {
		var value T
		if err := json.Unmarshal(line, &value); err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	if len(values) == 0 {
		t.Fatalf("%s is empty", path)
	}
	return values
}

func corpusPath(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("ERRAND_TEST_CORPUS")
	if dir == "" {
		t.Skip("ERRAND_TEST_CORPUS is not set")
	}
	return filepath.Join(dir, name)
}

func bodyWith(data string) []byte {
	return []byte(`{"tenant_id":"acme","namespace":"billing","queue":"default","program":{"id":"echo","version":"1"},"data":` + data + "}")
}

func decoded(t *testing.T, body []byte) task.SubmitTask {
	t.Helper()
	var submission task.SubmitTask
	if err := submission.Decode(body); err != nil {
		t.Fatal(err)
	}
	return submission
}

func hexSHA256(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:])
}

func invalidInput(t *testing.T, err error) *task.Problem {
	t.Helper()
	problem, ok := errors.AsType[*task.Problem](err)
	if !ok || problem.Code != task.ErrInvalidInput {
		t.Fatalf("got %v, want an invalid_input problem", err)
	}
	return problem
}

func wantRefusal(t *testing.T, err error, pointer, cause string) {
	t.Helper()
	if problem := invalidInput(t, err); problem.Pointer != pointer || !strings.Contains(problem.Detail, cause) {
		t.Errorf("got %.300v, want %q at %q", err, cause, pointer)
	}
}

func TestEverySubmissionCaseGivesItsAnswer(t *testing.T) {
	type submissionCase struct {
		Name, Body, Canonical, SHA256 string
		Refused                       bool
		Pointer                       *string
	}
	for _, c := range readLines[submissionCase](t, "testdata/submissions.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			if c.Refused {
				problem := invalidInput(t, new(task.SubmitTask).Decode([]byte(c.Body)))
				if c.Pointer != nil && problem.Pointer != *c.Pointer {
					t.Errorf("got %v, want the pointer %q", problem, *c.Pointer)
				}
				return
			}
			canonical, err := decoded(t, []byte(c.Body)).CanonicalBytes()
			if err != nil || string(canonical) != c.Canonical || hexSHA256(canonical) != c.SHA256 {
				t.Errorf("got %s, %v\nwant %s", canonical, err, c.Canonical)
			}
		})
	}
}

func TestEveryFileOfTheJSONTestSuiteGivesItsAnswer(t *testing.T) {
	type suiteCase struct {
		Name      string
		Data      []byte `json:"data_base64"`
		Canonical string `json:"canonical_data"`
		Refused   json.RawMessage
	}
	for _, c := range readLines[suiteCase](t, corpusPath(t, "json-test-suite.jsonl")) {
		t.Run(c.Name, func(t *testing.T) {
			body := bodyWith(string(c.Data))
			if c.Refused != nil {
				wantRefusal(t, new(task.SubmitTask).Decode(body), "/data/a", "duplicate key")
			} else if got := decoded(t, body).Data; string(got) != c.Canonical {
				t.Errorf("got %s, want %s", got, c.Canonical)
			}
		})
	}
}

func TestTheCITMCatalogHasItsKnownHash(t *testing.T) {
	catalog, err := os.ReadFile(corpusPath(t, "citm_catalog.json"))
	if err != nil {
		t.Fatal(err)
	}
	data := decoded(t, bodyWith(string(catalog))).Data
	if len(data) != 500_299 || hexSHA256(data) != "831f4a8f271d6650d49b87c3af6b6adaaea122e563dd85fa03dc62b03c3ab7ef" {
		t.Errorf("got %d bytes with the hash %s", len(data), hexSHA256(data))
	}
}
