package api

import (
	"fmt"
	"net/http"
	"slices"
)

// privateText is in every payload of these requests.
const (
	privateText = "card-4242"
	private     = `"` + privateText + `"`
)

var (
	onlyAdmin      = []string{"admin"}
	ownWriters     = []string{"admin", "client of all", "client of the tenant", "client of the scope"}
	foreignWriters = []string{"client of another namespace", "client of another tenant"}
	ownReaders     = slices.Concat(ownWriters, []string{"reader of all", "reader of the scope"})
	foreignReaders = slices.Concat(foreignWriters, []string{"reader of another tenant"})
	ownWorkers     = []string{"admin", "worker of the queue"}
	allWorkers     = []string{"worker of the queue", "worker of another queue"}
)

var accessRules = map[string]accessRule{
	"GET /":               {public: true, prepare: fixed(preparedRequest{})},
	"GET /console/{file}": {public: true, prepare: fixed(preparedRequest{id: "main.js"})},
	"GET /healthz":        {public: true, prepare: fixed(preparedRequest{})},
	"GET /openapi.json":   {public: true, prepare: fixed(preparedRequest{})},

	"POST /v1/tasks":              {admitted: ownWriters, prepare: posting(submission(private))},
	"POST /v1/tasks/batch":        {admitted: ownWriters, prepare: posting(batch(item(submission(private))))},
	"GET /v1/tasks":               {admitted: ownReaders, prepare: fixed(preparedRequest{query: "?" + acmeQuery})},
	"GET /v1/tasks/{id}":          {admitted: ownReaders, blind: foreignReaders, prepare: aQueuedTask},
	"GET /v1/tasks/{id}/attempts": {admitted: ownReaders, blind: foreignReaders, prepare: aQueuedTask},
	"POST /v1/tasks/{id}/cancel":  {admitted: ownWriters, blind: foreignWriters, prepare: aQueuedTask},
	"POST /v1/tasks/{id}/retry":   {admitted: ownWriters, blind: foreignWriters, prepare: aRetry},

	"POST /v1/fanouts":       {admitted: ownWriters, prepare: posting(fanOut(`"items":[` + private + "]"))},
	"POST /v1/fanouts/pages": {admitted: slices.Concat(ownWriters, foreignWriters, allWorkers), prepare: posting(batch(private))},
	"GET /v1/tasks/{id}/members": {
		admitted: slices.Concat(ownReaders, ownWorkers), blind: foreignReaders, prepare: aJoinedTask,
	},

	"POST /v1/work/claim":     {admitted: ownWorkers, prepare: aClaim},
	"POST /v1/work/heartbeat": {admitted: ownWorkers, prepare: underLease(`"checkpoint":` + private)},
	"POST /v1/work/settle":    {admitted: ownWorkers, prepare: underLease(`"outcome":` + succeeded(private))},
	"GET /v1/queues": {
		admitted: slices.Concat(allWorkers, []string{"admin", "client of all", "reader of all"}), prepare: fixed(preparedRequest{}),
	},

	"POST /v1/pipelines":              {admitted: ownWriters, prepare: aDeployment},
	"GET /v1/pipelines":               {admitted: ownReaders, prepare: fixed(preparedRequest{query: "?" + acmeQuery})},
	"GET /v1/pipelines/{id}":          {admitted: ownReaders, blind: foreignReaders, prepare: onAHaltedPipeline("", "")},
	"GET /v1/pipelines/{id}/output":   {admitted: ownReaders, blind: foreignReaders, prepare: onAHaltedPipeline("", "")},
	"GET /v1/pipelines/{id}/state":    {admitted: ownReaders, blind: foreignReaders, prepare: onAHaltedPipeline(cardQuery, "")},
	"DELETE /v1/pipelines/{id}":       {admitted: ownWriters, blind: foreignWriters, prepare: onAHaltedPipeline("", "")},
	"POST /v1/pipelines/{id}/resume":  {admitted: ownWriters, blind: foreignWriters, prepare: onAHaltedPipeline("", `{"halt_id":1}`)},
	"POST /v1/pipelines/{id}/skip":    {admitted: ownWriters, blind: foreignWriters, prepare: onAHaltedPipeline("", `{"halt_id":1}`)},
	"POST /v1/pipelines/{id}/upgrade": {admitted: ownWriters, blind: foreignWriters, prepare: anUpgrade},
	"POST /v1/pipelines/{id}/batches": {
		admitted: ownWriters, blind: foreignWriters, prepare: onAHaltedPipeline("", `{"rows":[`+paymentRow(1, 9)+"]}"),
	},

	"GET /v1/stats":    {admitted: ownReaders, prepare: fixed(preparedRequest{query: "?" + acmeQuery})},
	"GET /v1/failures": {admitted: ownReaders, prepare: fixed(preparedRequest{query: "?" + acmeQuery})},
	"GET /v1/scopes": {
		admitted: append([]string{"client of another namespace"}, ownReaders...), prepare: fixed(preparedRequest{query: "?tenant_id=acme"}),
	},
	"GET /v1/operations": {admitted: ownReaders, prepare: fixed(preparedRequest{query: "?" + acmeQuery})},
	"POST /v1/operations": {
		admitted: ownWriters, prepare: posting(`{"action":"cancel","filter":{"tenant_id":"acme","namespace":"billing"},"dry_run":true}`),
	},

	"POST /v1/tokens":        {admitted: onlyAdmin, prepare: posting(`{"role":"admin"}`)},
	"GET /v1/tokens":         {admitted: onlyAdmin, prepare: fixed(preparedRequest{})},
	"DELETE /v1/tokens/{id}": {admitted: onlyAdmin, prepare: aToken},
	"GET /v1/whoami":         {admitted: slices.Concat(ownReaders, foreignReaders, allWorkers), prepare: fixed(preparedRequest{})},
}

func fixed(request preparedRequest) func(*service) preparedRequest {
	return func(*service) preparedRequest { return request }
}

func posting(body string) func(*service) preparedRequest { return fixed(preparedRequest{body: body}) }

func aQueuedTask(s *service) preparedRequest {
	return preparedRequest{id: s.submit(submission(private)).TaskID}
}

func aRetry(s *service) preparedRequest {
	cancelled := s.post(taskPath(s.submit(submission(private)))+"/cancel", "").task(http.StatusOK)
	return preparedRequest{id: cancelled.TaskID, body: fmt.Sprintf(`{"run_id":%q}`, cancelled.RunID)}
}

func aJoinedTask(s *service) preparedRequest {
	parent, claim := s.join(private)
	return preparedRequest{id: parent.TaskID, lease: claim.Lease}
}

func aClaim(s *service) preparedRequest {
	s.submit(submission(private))
	return preparedRequest{body: `{"queue":"default"}`}
}

func underLease(members string) func(*service) preparedRequest {
	return func(s *service) preparedRequest {
		s.submit(submission(private))
		lease := s.claim("default").Lease
		return preparedRequest{body: fmt.Sprintf(`{"lease":%q,%s}`, lease, members), lease: lease}
	}
}

func aDeployment(s *service) preparedRequest { return preparedRequest{body: s.deployment("1")} }

func onAHaltedPipeline(query, body string) func(*service) preparedRequest {
	return func(s *service) preparedRequest {
		return preparedRequest{id: s.halt().PipelineID, query: query, body: body}
	}
}

func anUpgrade(s *service) preparedRequest {
	p := s.deploy()
	return preparedRequest{id: p.PipelineID, body: s.upgrade(p)}
}

func aToken(s *service) preparedRequest {
	return preparedRequest{id: s.newToken(clientOf("acme")).TokenID}
}
