# The files of this folder are parts of one document. After changing one, run
# `go generate ./shared/internal/server/api`, which joins them into openapi.json.
openapi: 3.1.0
info:
  title: Errand
  version: "1"
  summary: A durable task service.
  description: |
    Every body is read as strict JSON whatever its Content-Type, and may be at most 2 MiB. Unknown fields, duplicate
    keys, unknown query parameters and an Idempotency-Key that the route would ignore are refused. String limits are
    in UTF-8 bytes, so maxLength is only an upper bound. Payloads may hold 64-bit integers: do not read them as floats.

    Replies may gain fields, and the values of codes, reasons and outcomes may grow. Clients must tolerate both.

    `x-roles` names the roles that may call an operation.
security:
  - token: []
tags:
  - { name: tasks, description: "Submit, read, cancel and retry." }
  - { name: fan-outs, description: One program over many items. }
  - { name: workflows, description: "Steps, signals and undos." }
  - { name: schedules, description: Tasks that start at set times. }
  - { name: work, description: For workers that use HTTP. }
  - { name: pipelines, description: Process functions with keyed state and event-time timers. }
  - { name: hooks, description: "Webhooks, EventBridge events and tasks that follow from what happens." }
  - { name: monitoring, description: "Statistics, failure groups, scopes and bulk operations." }
  - { name: limits, description: "Concurrency, rates and pauses." }
  - { name: tokens, description: Who may do what. }
  - { name: site, description: What needs no token. }

components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: A token from POST /v1/tokens. }

  parameters:
    ID: { name: id, in: path, required: true, schema: { $ref: "#/components/schemas/ID" } }
    Limit:
      name: limit
      in: query
      description: The most items to return. A page is also cut by bytes, and a filtered one may be empty.
      schema: { type: integer, minimum: 1, maximum: 1000, default: 100 }
    Cursor: { name: cursor, in: query, description: The next_cursor of the page before., schema: { type: string } }
    Wait:
      name: wait
      in: query
      description: How long the reply may be held, at most 20s.
      schema: { type: string, examples: [20s, 500ms] }
    State: { name: state, in: query, schema: { $ref: "#/components/schemas/State" } }
    IdempotencyKey: { name: Idempotency-Key, in: header, schema: { $ref: "#/components/schemas/IdempotencyKey" } }

  responses:
    Problem:
      description: |
        What any route may answer: 400 invalid_input, 401 unauthenticated, 403 forbidden, 413 too_large, 429 throttled,
        500 internal, or 503 unavailable, after which the request may or may not have taken effect.
      headers:
        Retry-After: { description: "Seconds to pause, with 429 and 503.", schema: { type: integer } }
      content: &problem
        application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } }
    NotFound: { description: "not_found: nothing in the caller's scope has this id.", content: *problem }
    Conflict: { description: "conflict: the request does not suit the present state.", content: *problem }
    KeyConflict: { description: "idempotency_conflict: the key was used for a different request.", content: *problem }
    LeaseLost: { description: "lease_lost: the attempt is over, and the worker must stop. conflict: the request does not suit the run's steps.", content: *problem }
    CursorExpired: { description: "cursor_expired: what the cursor points at is gone. payload_missing: stored bytes are lost or damaged.", content: *problem }
    UnknownQueue: { description: "unknown_queue: the deployment does not declare the queue.", content: *problem }
    CannotRun:
      description: unknown_queue, format_too_old, or timeout_too_long if the queue's Lambda worker cannot run for attempt_timeout_ms.
      content: *problem
    LateRow: { description: "late_row: a row is before the watermark, and nothing was accepted.", content: *problem }

  schemas:
    Problem:
      description: An RFC 9457 problem document.
      type: object
      required: [title, status, code, detail]
      properties:
        title: { type: string }
        status: { type: integer }
        code: { type: string, description: The stable name of the kind of problem., examples: [invalid_input] }
        detail: { type: string, description: "The cause, for people." }
        pointer: { type: string, description: The JSON pointer of the offending input., examples: [/program/id] }
    ID: { type: string, pattern: "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", description: A UUID in lower case. }
    SHA256: { type: string, pattern: "^[0-9a-f]{64}$" }
    Time: { type: string, format: date-time, description: "RFC 3339. Replies are in UTC, to the millisecond." }
    Count: { type: integer, format: int64, minimum: 0 }
    Name:
      description: A tenant, a namespace or a queue. No controls or noncharacters. Never trimmed or normalised.
      type: string
      minLength: 1
      maxLength: 128
    IdempotencyKey: { type: string, pattern: "^[ -~]{1,255}$" }
    NextCursor: { type: [string, "null"], description: Null at the end of the list. }
    Payload:
      description: Any JSON value of at most 64 nested containers and 1,048,576 canonical bytes.
      type: &anything [object, array, string, number, boolean, "null"]
    Checkpoint: { description: "Any JSON value of at most 65,536 canonical bytes.", type: *anything }
