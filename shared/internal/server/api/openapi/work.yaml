paths:
  /v1/work/claim:
    post:
      operationId: claim
      tags: [work]
      summary: Claim an attempt
      x-roles: [admin, worker]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [queue]
              properties:
                queue: { $ref: "#/components/schemas/Name" }
                wait_ms: { type: integer, minimum: 0, maximum: 20000, default: 0 }
                programs: &programs
                  description: Those that the worker can run. None means any.
                  type: array
                  maxItems: 1000
                  items: { $ref: "#/components/schemas/Program" }
      responses:
        "200":
          description: An attempt has begun.
          content: { application/json: { schema: { $ref: "#/components/schemas/Claim" } } }
        "204": { description: There is nothing to do. }
        "422": { $ref: "#/components/responses/UnknownQueue" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/work/heartbeat:
    post:
      operationId: heartbeat
      tags: [work]
      summary: Keep a lease alive
      description: Beat every quarter of heartbeat_window_ms. A beat without a checkpoint or progress keeps the last.
      x-roles: [admin, worker]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [lease]
              properties:
                lease: { $ref: "#/components/schemas/Lease" }
                checkpoint: { $ref: "#/components/schemas/Checkpoint" }
                progress: { $ref: "#/components/schemas/Progress" }
      responses:
        "200":
          description: The lease holds.
          content: { application/json: { schema: { type: object } } }
        "409": { $ref: "#/components/responses/LeaseLost" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/work/settle:
    post:
      operationId: settle
      tags: [work]
      summary: End an attempt
      x-roles: [admin, worker]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [lease, outcome]
              properties:
                lease: { $ref: "#/components/schemas/Lease" }
                outcome: { $ref: "#/components/schemas/Outcome" }
                next:
                  description: Also claims another attempt of the same queue, if one is ready.
                  type: object
                  additionalProperties: false
                  properties:
                    programs: *programs
      responses:
        "200":
          description: The outcome is recorded. A repeat succeeds until the task's next claim.
          content: { application/json: { schema: { type: object, properties: { next: { $ref: "#/components/schemas/Claim" } } } } }
        "409": { $ref: "#/components/responses/LeaseLost" }
        "422": { $ref: "#/components/responses/CannotRun" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/queues:
    get:
      operationId: listQueues
      tags: [work]
      summary: List the queues with their waiting work, and approximate counts of their messages
      description: A token for one tenant is refused, since queues hold the work of all. A worker sees its own queues.
      x-roles: [admin, client, reader, worker]
      parameters:
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 1000 } }
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The queues, by name.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/QueueStats" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        default: { $ref: "#/components/responses/Problem" }

components:
  schemas:
    Lease: { type: string, minLength: 1, description: "Opaque, and unique to one claim." }
    Claim:
      type: object
      required: [lease, dispatch, data, attempt_timeout_ms, max_attempts, effect_key, steps_key]
      properties:
        lease: { $ref: "#/components/schemas/Lease" }
        dispatch: { $ref: "#/components/schemas/DispatchRequest" }
        data: { $ref: "#/components/schemas/Payload" }
        checkpoint: { $ref: "#/components/schemas/Checkpoint" }
        fan_out: { $ref: "#/components/schemas/FanOutStatus", description: Set after a join. }
        attempt_timeout_ms: { $ref: "#/components/schemas/AttemptTimeout" }
        max_attempts: { type: integer, minimum: 1 }
        effect_key: { type: string, description: The idempotency key to pass to other systems. }
        steps: { type: array, items: { $ref: "#/components/schemas/Step" }, description: "The run's steps, oldest first." }
        steps_cursor: { type: string, description: "Set if there are more steps, which GET /v1/tasks/{id}/steps returns." }
        steps_key:
          description: A step's effect key is the first 16 bytes of the SHA-256 of this, a line feed and its name, in unpadded base64url.
          type: string
        reverses: { $ref: "#/components/schemas/Reversed" }
    DispatchRequest:
      description: |
        The dispatch frame, which is also the body of every SQS message. Errand writes all eight fields, in this order.
        A reader ignores unknown fields and applies the defaults.
      type: object
      required: [activity_type, workflow_id, ordinal, input]
      properties:
        activity_type: { type: string, description: The program's id. }
        workflow_id: { type: string, description: The id of the task that owns the work. }
        ordinal: { type: integer, minimum: 0, description: From one counter for each run. A plain task is 0. }
        run_id: { type: [string, "null"], default: null, description: Null stands for the task's current run. }
        input:
          description: The bytes of the data. Empty, with the label errand.input set to stored, if the data is large.
          type: array
          items: { type: integer, minimum: 0, maximum: 255 }
        attempt: { type: integer, minimum: 1, default: 1 }
        labels:
          description: |
            errand.tenant_id, errand.namespace, errand.queue, errand.program_version and, where they apply,
            errand.correlation_key, errand.input, errand.message, errand.fan_out, errand.index and errand.pipeline.
          type: object
          additionalProperties: { type: string }
          default: {}
        heartbeat_window_ms:
          description: How long the worker may be silent. At 0 only the attempt timeout applies.
          type: integer
          minimum: 0
          default: 0
      examples:
        - activity_type: resize
          workflow_id: 3f2b8c1e-5d4a-8e6f-9a70-1c2d3e4f5a6b
          ordinal: 4
          run_id: a1d0c6e8-3f02-4b7c-8d19-5e6f7a8b9c0d
          input: [123, 125]
          attempt: 1
          labels: { errand.program_version: "1" }
          heartbeat_window_ms: 30000

    Outcome:
      oneOf:
        - $ref: "#/components/schemas/SucceededOutcome"
        - $ref: "#/components/schemas/FailedOutcome"
        - $ref: "#/components/schemas/SnoozedOutcome"
        - $ref: "#/components/schemas/FanOutOutcome"
        - $ref: "#/components/schemas/ContinuedOutcome"
        - $ref: "#/components/schemas/SuspendedOutcome"
    SucceededOutcome:
      description: Ends the task. No result is null.
      type: object
      additionalProperties: false
      required: [kind]
      properties:
        kind: { type: string, enum: [succeeded] }
        result: { $ref: "#/components/schemas/Payload" }
    FailedOutcome:
      description: The task is retried while attempts remain.
      type: object
      additionalProperties: false
      required: [kind]
      properties:
        kind: { type: string, enum: [failed] }
        error: { type: string, description: The first 2 KiB are kept. }
        retryable: { type: boolean, default: true }
        final: { type: boolean, default: false, description: "No attempt follows, and an operator's retry must be fresh." }
        retry_after_ms: { type: integer, minimum: 0, maximum: 86400000, description: Replaces the retry policy's delay. }
        checkpoint: { $ref: "#/components/schemas/Checkpoint" }
    SnoozedOutcome:
      description: The task runs again later, and no attempt is spent.
      type: object
      additionalProperties: false
      required: [kind]
      properties:
        kind: { type: string, enum: [snoozed] }
        delay_ms: { type: integer, format: int64, minimum: 0, maximum: 31622400000, default: 0 }
        hold_limit: { $ref: "#/components/schemas/LimitName", description: Nothing starts for the task's key of this limit until the delay is over. }
        checkpoint: { $ref: "#/components/schemas/Checkpoint" }
    FanOutOutcome:
      description: The task waits for the members, and is then claimed again. Not for a member.
      type: object
      additionalProperties: false
      required: [kind, fan_out]
      properties:
        kind: { type: string, enum: [fan_out] }
        fan_out: { $ref: "#/components/schemas/FanOut" }
        checkpoint: { $ref: "#/components/schemas/Checkpoint" }
    ContinuedOutcome:
      description: The task starts a new run with new data and no checkpoint. Not for a member.
      type: object
      additionalProperties: false
      required: [kind, data]
      properties:
        kind: { type: string, enum: [continued] }
        data: { $ref: "#/components/schemas/Payload" }

    QueueStats:
      type: object
      required: [queue, heartbeat_window_ms, backlog, delayed, in_flight, dead_letters]
      properties:
        queue: { $ref: "#/components/schemas/Name" }
        heartbeat_window_ms: { $ref: "#/components/schemas/Count", description: 0 means untracked. }
        backlog: { $ref: "#/components/schemas/Count", description: Messages that are ready. }
        delayed: { $ref: "#/components/schemas/Count" }
        in_flight: { $ref: "#/components/schemas/Count", description: Messages received and not yet deleted. }
        dead_letters: { $ref: "#/components/schemas/Count" }
        waiting_tasks: { $ref: "#/components/schemas/Count", description: Tasks and members that are due. Absent without statistics. }
        oldest_wait_ms: { $ref: "#/components/schemas/Count", description: How long the oldest of them has waited. }
