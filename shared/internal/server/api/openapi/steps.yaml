paths:
  /v1/work/steps:
    post:
      operationId: storeSteps
      tags: [workflows]
      summary: Store steps
      description: The first entry under a name stands, and a repeat returns it. If one entry is refused, none is stored.
      x-roles: [admin, worker]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [lease, steps]
              properties:
                lease: { $ref: "#/components/schemas/Lease" }
                steps: { $ref: "#/components/schemas/StepEntries" }
      responses:
        "200":
          description: Each step as it is stored, in the order of the entries.
          content:
            application/json:
              schema:
                type: object
                required: [steps]
                properties:
                  steps: { type: array, items: { $ref: "#/components/schemas/Step" } }
        "409": { $ref: "#/components/responses/LeaseLost" }
        "410": { $ref: "#/components/responses/CursorExpired" }
        "422": { $ref: "#/components/responses/CannotRun" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tasks/{id}/steps:
    get:
      operationId: listSteps
      tags: [workflows]
      summary: List the steps of a task's current run, oldest first
      x-roles: [admin, client, reader, worker]
      parameters:
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - name: Errand-Lease
          in: header
          description: A worker sends its lease. With a member's lease it gets that member's steps.
          schema: { $ref: "#/components/schemas/Lease" }
      responses:
        "200":
          description: Steps with their results.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Step" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/LeaseLost" }
        "410": { $ref: "#/components/responses/CursorExpired" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tasks/{id}/signals:
    post:
      operationId: sendSignal
      tags: [workflows]
      summary: Send a signal to a task
      description: A signal may come before its wait. A repeat with the same Idempotency-Key does nothing.
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { $ref: "#/components/schemas/Name" }
                data: { $ref: "#/components/schemas/Payload" }
      responses:
        "202": { description: The signal is stored., content: { application/json: { schema: { type: object } } } }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        "422": { $ref: "#/components/responses/CannotRun" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tasks/{id}/undo:
    post:
      operationId: undoTask
      tags: [workflows]
      summary: Run the undos that a failed task holds
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200":
          description: The task. If its undos had already begun, it is unchanged.
          content: { application/json: { schema: { $ref: "#/components/schemas/Task" } } }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        default: { $ref: "#/components/responses/Problem" }

components:
  schemas:
    StepEntries: { type: array, maxItems: 100, items: { $ref: "#/components/schemas/StepEntry" } }
    StepNames: { type: array, minItems: 1, maxItems: 5000, items: { $ref: "#/components/schemas/Name" } }
    StepEntry:
      description: It has exactly one of result, error, sleep_ms, signal, call, fan_out, any, undo and withdraw.
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: { $ref: "#/components/schemas/Name" }
        result: { $ref: "#/components/schemas/Payload" }
        error: { type: string, description: The first 2 KiB are kept. }
        sleep_ms: &wait { type: integer, format: int64, minimum: 0, maximum: 31622400000 }
        signal: { $ref: "#/components/schemas/Name" }
        timeout_ms: *wait
        call: { $ref: "#/components/schemas/Call" }
        fan_out: { $ref: "#/components/schemas/FanOut" }
        any: { $ref: "#/components/schemas/StepNames" }
        undo: { $ref: "#/components/schemas/Call" }
        reverses: { $ref: "#/components/schemas/Name", description: The step that an undo takes back. }
        withdraw: { $ref: "#/components/schemas/Name" }
    Call:
      type: object
      additionalProperties: false
      required: [program, data]
      properties:
        program: { $ref: "#/components/schemas/Program" }
        data: { $ref: "#/components/schemas/Payload" }
        queue: { $ref: "#/components/schemas/Name", description: It defaults to the task's own. }
        retry_policy: { $ref: "#/components/schemas/RetryPolicy" }
        attempt_timeout_ms: { $ref: "#/components/schemas/AttemptTimeout" }
        correlation_key: { $ref: "#/components/schemas/CorrelationKey" }
        run_at: { type: [string, "null"], format: date-time }
        detached: { type: boolean, default: false, description: Not for an undo. }
        reverses: { $ref: "#/components/schemas/Name", description: The same as the entry's own. }
    Step:
      type: object
      required: [name, kind, state, created_at]
      properties:
        name: { $ref: "#/components/schemas/Name" }
        kind: { type: string, examples: [work, sleep, signal, call, detached, fan_out, any, undo, withdraw] }
        state: { type: string, enum: [pending, succeeded, failed] }
        created_at: { $ref: "#/components/schemas/Time" }
        ended_at: { $ref: "#/components/schemas/Time" }
        until: { $ref: "#/components/schemas/Time", description: When a sleep ends or a wait times out. }
        signal: { $ref: "#/components/schemas/Name" }
        any: { $ref: "#/components/schemas/StepNames" }
        target: { $ref: "#/components/schemas/Name", description: The step that an undo reverses or a withdraw withdrew. }
        task_id: { $ref: "#/components/schemas/ID", description: The task that the step starts. An undo's exists once it has begun. }
        program: { $ref: "#/components/schemas/Program" }
        result: { $ref: "#/components/schemas/Payload" }
        error: { $ref: "#/components/schemas/Failure" }
        missing_payloads: { $ref: "#/components/schemas/MissingPayloads" }
    Reversed:
      description: The step that an undo takes back. It has no result if it stored none, though its work may have been done.
      type: object
      required: [step, effect_key]
      properties:
        step: { $ref: "#/components/schemas/Name" }
        effect_key: { type: string }
        result: { $ref: "#/components/schemas/Payload" }
    SuspendedOutcome:
      description: The task waits until all the named steps have ended, and no attempt is spent.
      type: object
      additionalProperties: false
      required: [kind, steps]
      properties:
        kind: { type: string, enum: [suspended] }
        steps: { $ref: "#/components/schemas/StepNames" }
        store: { $ref: "#/components/schemas/StepEntries", description: "Steps to store first, in the same write." }
        checkpoint: { $ref: "#/components/schemas/Checkpoint" }
