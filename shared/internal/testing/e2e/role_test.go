package e2e

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// permission is one that a call needs. DynamoDB also tells IAM the partition.
type permission struct{ action, resource, partition string }

type statement struct {
	allow                          bool
	actions, resources, partitions []string
}

// role stands between one function and moto. It records every call, and fails
// the test on one that the function's role in the template does not allow.
type role struct {
	statements []statement
	url        string

	mu   sync.Mutex
	used []permission
}

func (s *stack) newRole(id string) *role {
	type policy struct {
		Roles          []struct{ Ref string }
		PolicyDocument struct {
			Statement []struct {
				Effect           string
				Action, Resource json.RawMessage
				Condition        map[string]map[string]json.RawMessage
			}
		}
	}
	r := &role{}
	for _, p := range properties[policy](s.t, s.template, "AWS::IAM::Policy") {
		if p.Roles[0].Ref != id {
			continue
		}
		for _, st := range p.PolicyDocument.Statement {
			parsed := statement{allow: st.Effect == "Allow", actions: s.resolveAll(st.Action), resources: s.resolveAll(st.Resource)}
			if keys := st.Condition["ForAnyValue:StringLike"]["dynamodb:LeadingKeys"]; keys != nil {
				parsed.partitions = s.resolveAll(keys)
			} else if st.Condition != nil {
				s.t.Fatalf("cannot evaluate the condition %s", st.Condition)
			}
			r.statements = append(r.statements, parsed)
		}
	}
	moto := newProxy(s.t, os.Getenv("ERRAND_TEST_MOTO"))
	r.url = serve(s.t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // The caller was killed.
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		if err := r.authorise(request, body); err != nil {
			s.t.Errorf("%s: %v", id, err)
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		moto.ServeHTTP(w, request)
	}))
	return r
}

func newProxy(t *testing.T, target string) *httputil.ReverseProxy {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(target)).in(t))
	// Tests kill processes at either end, and the default handler would log each time.
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	return proxy
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (r *role) authorise(request *http.Request, body []byte) error {
	needed, err := permissionsFor(request, body)
	if err != nil || len(needed) == 0 {
		return errors.Join(fmt.Errorf("no permission is known for %s %s %s", request.Method, request.URL, request.Header["X-Amz-Target"]), err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used = append(r.used, needed...)
	for _, p := range needed {
		if !r.allows(p) {
			return fmt.Errorf("the role does not allow %+v", p)
		}
	}
	return nil
}

// allows follows IAM: some statement must allow, and none deny.
func (r *role) allows(p permission) (allowed bool) {
	for _, st := range r.statements {
		if matches(st.actions, p.action) && matches(st.resources, p.resource) && (st.partitions == nil || matches(st.partitions, p.partition)) {
			if !st.allow {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

func matches(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return regexp.MustCompile("^(?s)" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(text)
	})
}

// expectUsed checks that the function has made calls of these kinds, so that its role was put to the test.
func (r *role) expectUsed(t *testing.T, actions ...string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, action := range actions {
		if !slices.ContainsFunc(r.used, func(p permission) bool { return p.action == action }) {
			t.Errorf("the function made no call that needs %s", action)
		}
	}
}

func permissionsFor(request *http.Request, body []byte) ([]permission, error) {
	switch service, operation, _ := strings.Cut(request.Header.Get("X-Amz-Target"), "."); service {
	case "DynamoDB_20120810":
		var call tableCall
		err := json.Unmarshal(body, &call)
		return call.permissions("dynamodb:" + operation), err
	case "AmazonSQS":
		var call struct{ QueueURL string }
		err := json.Unmarshal(body, &call)
		return []permission{{action: "sqs:" + strings.TrimSuffix(operation, "Batch"), resource: arn(queueType, path.Base(call.QueueURL))}}, err
	case "":
		return bucketPermissions(request, body)
	default:
		return nil, nil
	}
}

type attributes map[string]struct{ S string }

type tableCall struct {
	TableName, IndexName                 string
	Key, Item, ExpressionAttributeValues attributes
	RequestItems                         map[string]struct{ Keys []attributes }
	TransactItems                        []map[string]tableCall
}

func (c tableCall) permissions(action string) (needed []permission) {
	for table, batch := range c.RequestItems {
		for _, key := range batch.Keys {
			needed = append(needed, tableCall{TableName: table, Key: key}.permissions(action)...)
		}
	}
	// IAM judges a transaction by its parts: a Put needs PutItem.
	for _, part := range c.TransactItems {
		for kind, call := range part {
			needed = append(needed, call.permissions("dynamodb:"+kind+"Item")...)
		}
	}
	if c.TableName == "" {
		return needed
	}
	resource := arn(tableType, c.TableName)
	if c.IndexName != "" {
		resource += "/index/" + c.IndexName
	}
	return []permission{{action, resource, c.Key["pk"].S + c.Item["pk"].S + c.ExpressionAttributeValues[":p"].S}}
}

func bucketPermissions(request *http.Request, body []byte) (needed []permission, err error) {
	name, key, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	bucket, query := arn(bucketType, name), request.URL.Query()
	switch operation := query.Get("x-id"); {
	case key != "" && operation != "":
		return []permission{{action: "s3:" + operation, resource: bucket + "/" + key}}, nil
	case query.Has("list-type"):
		return []permission{{action: "s3:ListBucket", resource: bucket}}, nil
	case query.Has("delete"):
		var deletion struct {
			Keys []string `xml:"Object>Key"`
		}
		err = xml.Unmarshal(body, &deletion)
		for _, key := range deletion.Keys {
			needed = append(needed, permission{action: "s3:DeleteObject", resource: bucket + "/" + key})
		}
	}
	return needed, err
}
