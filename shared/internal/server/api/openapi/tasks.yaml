paths:
  /v1/tasks:
    post:
      operationId: submitTask
      tags: [tasks]
      summary: Submit a task
      description: |
        The task's id is a hash of the canonical submission and run_at or, given an Idempotency-Key, of the scope and
        the key. A repeat finds the same task until the retention period after its end is over.
      x-roles: [admin, client]
      parameters:
        - { name: run_at, in: query, description: At most a year ahead., schema: { $ref: "#/components/schemas/Time" } }
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Priority"
        - { name: Prefer, in: header, description: "return=minimal leaves the data out of a 201 reply.", schema: { type: string } }
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/SubmitTask" } } }
      responses:
        "201":
          description: A new task.
          content: &task { application/json: { schema: { $ref: "#/components/schemas/Task" } } }
        "200": { description: "A repeat: the same task in its current state.", content: *task }
        "409": { $ref: "#/components/responses/KeyConflict" }
        "422": { $ref: "#/components/responses/CannotRun" }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: listTasks
      tags: [tasks]
      summary: List tasks, newest first
      description: |
        With some other condition, namespace may be left out, and an admin may leave out tenant_id too. Unless it is an admin's
        search for failed tasks, scopes are then taken 16 at a time, by name, and the newest tasks come first within each 16.
      x-roles: [admin, client, reader]
      parameters:
        - { name: tenant_id, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: namespace, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/State"
        - { name: queue, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: idempotency_key, in: query, schema: { $ref: "#/components/schemas/IdempotencyKey" } }
        - { name: correlation_key, in: query, allowEmptyValue: true, schema: { type: string, maxLength: 512 } }
        - { name: program, in: query, description: "A program's id, or id@version.", schema: { type: string } }
        - { name: since, in: query, description: Created at or after., schema: { $ref: "#/components/schemas/Time" } }
        - { name: until, in: query, description: Created before., schema: { $ref: "#/components/schemas/Time" } }
        - { name: ended_since, in: query, schema: { $ref: "#/components/schemas/Time" } }
        - { name: ended_until, in: query, schema: { $ref: "#/components/schemas/Time" } }
        - { name: parent_id, in: query, schema: { type: string } }
        - { name: schedule, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: group, in: query, description: A group of GET /v1/failures., schema: { type: string } }
        - { name: id_prefix, in: query, description: The start of a task's id., schema: { type: string, minLength: 4, maxLength: 36 } }
        - { name: failed_members, in: query, description: Succeeded although members failed., schema: { type: boolean } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: Tasks without their payloads.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Task" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        "422": { $ref: "#/components/responses/StatsOff" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tasks/batch:
    post:
      operationId: submitTasks
      tags: [tasks]
      summary: Submit up to 500 tasks
      description: Each item is answered by itself, so a bad one hurts no other.
      x-roles: [admin, client]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [items]
              properties:
                items: { type: array, maxItems: 500, items: { $ref: "#/components/schemas/BatchItem" } }
      responses:
        "200":
          description: One answer for each item, in order.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/BatchResult" } }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tasks/{id}:
    get:
      operationId: getTask
      tags: [tasks]
      summary: Get a task
      description: With wait, the reply is held until the task ends or the time is up.
      x-roles: [admin, client, reader]
      parameters:
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/Wait"
        - name: after_progress
          in: query
          description: Also stop waiting once progress_sequence is past this.
          schema: { $ref: "#/components/schemas/Count" }
      responses:
        "200": { description: The task with its payloads., content: *task }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tasks/{id}/attempts:
    get:
      operationId: listAttempts
      tags: [tasks]
      summary: List a task's attempts, newest first
      x-roles: [admin, client, reader]
      parameters:
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The attempts of all the task's runs.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Attempt" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tasks/{id}/cancel:
    post:
      operationId: cancelTask
      tags: [tasks]
      summary: Cancel a task
      description: The task ends at once. A running handler learns of it by its next beat.
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "200": { description: The task. One that had already ended is unchanged., content: *task }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tasks/{id}/retry:
    post:
      operationId: retryTask
      tags: [tasks]
      summary: Start a new run of an ended task
      description: For a failed or cancelled task, or an ended fan-out with failed members, whose successes carry over.
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ID"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Retry" } } }
      responses:
        "200": { description: The task in its new run., content: *task }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        default: { $ref: "#/components/responses/Problem" }

components:
  schemas:
    SubmitTask:
      type: object
      additionalProperties: false
      required: [tenant_id, namespace, queue, program, data]
      properties:
        tenant_id: { $ref: "#/components/schemas/Name" }
        namespace: { $ref: "#/components/schemas/Name" }
        queue: { $ref: "#/components/schemas/Name" }
        program: { $ref: "#/components/schemas/Program" }
        correlation_key: { $ref: "#/components/schemas/CorrelationKey" }
        data: { $ref: "#/components/schemas/Payload" }
        retry_policy: { $ref: "#/components/schemas/RetryPolicy" }
        attempt_timeout_ms: { $ref: "#/components/schemas/AttemptTimeout" }
      examples:
        - { tenant_id: acme, namespace: billing, queue: default, program: { id: echo, version: "1" }, data: { invoice: 1042 } }
    Program:
      type: object
      additionalProperties: false
      required: [id, version]
      properties:
        id: { $ref: "#/components/schemas/ProgramPart" }
        version: { $ref: "#/components/schemas/ProgramPart" }
    ProgramPart: { type: string, pattern: "^[a-z0-9._-]{1,128}$", not: { enum: [., ..] } }
    CorrelationKey: { type: [string, "null"], maxLength: 512, description: No controls. Null is absent; empty is not. }
    RetryPolicy:
      type: object
      additionalProperties: false
      required: [max_attempts, retry_delay_ms]
      default: { max_attempts: 3, retry_delay_ms: 5000 }
      properties:
        max_attempts: { type: integer, minimum: 1, maximum: 1000 }
        retry_delay_ms: { type: integer, minimum: 0, maximum: 86400000 }
    AttemptTimeout: { type: integer, minimum: 60000, maximum: 86400000, default: 300000 }
    BatchItem:
      type: object
      additionalProperties: false
      required: [task]
      properties:
        task: { $ref: "#/components/schemas/SubmitTask" }
        idempotency_key: { type: [string, "null"], description: As the Idempotency-Key header. }
        run_at: { type: [string, "null"], format: date-time }
        priority: { $ref: "#/components/schemas/Priority" }
    BatchResult:
      description: A task without its payloads, or a problem.
      type: object
      required: [status]
      properties:
        status: { type: integer, description: What a single submission would have had. }
        task: { $ref: "#/components/schemas/Task" }
        problem: { $ref: "#/components/schemas/Problem" }
    Retry:
      type: object
      additionalProperties: false
      required: [run_id]
      properties:
        run_id: { $ref: "#/components/schemas/ID", description: "The run to replace, so that a repeat is harmless." }
        program_version: { $ref: "#/components/schemas/ProgramPart" }
        versions:
          description: The version to run, by program id. A program that the retry does not run is refused.
          type: object
          additionalProperties: { $ref: "#/components/schemas/ProgramPart" }
        from_step: { $ref: "#/components/schemas/Name", description: Run this step and all later ones afresh. }
        fresh: { type: boolean, default: false, description: "Start from the beginning, with new effect keys." }

    Task:
      type: object
      required:
        [task_id, run_id, canonical_sha256, state, attempt, tenant_id, namespace, queue, program, retry_policy, attempt_timeout_ms, created_at,
         can_retry]
      properties:
        task_id: { $ref: "#/components/schemas/ID" }
        run_id: { $ref: "#/components/schemas/ID" }
        canonical_sha256: { $ref: "#/components/schemas/SHA256" }
        state: { $ref: "#/components/schemas/State" }
        attempt: { type: integer, minimum: 0, description: 0 until claimed. }
        tenant_id: { $ref: "#/components/schemas/Name" }
        namespace: { $ref: "#/components/schemas/Name" }
        queue: { $ref: "#/components/schemas/Name" }
        program: { $ref: "#/components/schemas/Program" }
        correlation_key: { type: string }
        retry_policy: { $ref: "#/components/schemas/RetryPolicy" }
        attempt_timeout_ms: { $ref: "#/components/schemas/AttemptTimeout" }
        created_at: { $ref: "#/components/schemas/Time" }
        run_at: { $ref: "#/components/schemas/Time" }
        started_at: { $ref: "#/components/schemas/Time", description: Of the latest attempt. }
        heartbeat_at: { $ref: "#/components/schemas/Time" }
        ended_at: { $ref: "#/components/schemas/Time" }
        wait_reason: { $ref: "#/components/schemas/WaitReason" }
        limit: { $ref: "#/components/schemas/LimitName", description: The limit that it waits for. }
        priority: { $ref: "#/components/schemas/Priority" }
        wait_until: { $ref: "#/components/schemas/Time", description: When a delay ends. }
        error: { $ref: "#/components/schemas/Failure" }
        fan_out: { $ref: "#/components/schemas/FanOutStatus" }
        waiting_for: { $ref: "#/components/schemas/StepNames", description: Up to 100 of the steps that a suspended task waits for. }
        waiting_since: { $ref: "#/components/schemas/Time" }
        failure_group: { type: string, description: The group of GET /v1/failures that a failed task is in. }
        progress: { $ref: "#/components/schemas/Progress", description: The latest that the handler reported in this run. }
        progress_sequence: { $ref: "#/components/schemas/Count", description: Rises with each change of progress. }
        schedule: { type: string, description: The name of the schedule that started the task. }
        scheduled_for: { $ref: "#/components/schemas/Time", description: The nominal time of its tick. }
        parent_id: { $ref: "#/components/schemas/ID", description: The task whose step started this child or undo. }
        parent_step: { $ref: "#/components/schemas/Name" }
        step_count: { $ref: "#/components/schemas/Count" }
        unused_signals: { $ref: "#/components/schemas/Count" }
        undo: { type: string, examples: [held, running, succeeded, failed] }
        can_retry: { type: boolean, description: Whether a plain retry would be accepted now. }
        retry_refusal: { type: string, description: Why it would not. }
        needs_fresh_retry: { type: boolean, description: "A plain retry would be refused, and a fresh one accepted." }
        final: { type: boolean, description: "The handler failed the task for good, so only a fresh retry is accepted." }
        missing_payloads: { $ref: "#/components/schemas/MissingPayloads" }
        data: { $ref: "#/components/schemas/Payload" }
        checkpoint: { $ref: "#/components/schemas/Checkpoint" }
        result: { $ref: "#/components/schemas/Payload" }
    MissingPayloads:
      description: The fields that are left out because their stored bytes are lost or damaged.
      type: array
      items: { type: string, examples: [data, checkpoint, result] }
    State: { type: string, enum: [queued, running, waiting, succeeded, failed, cancelled] }
    WaitReason:
      description: Why unfinished work is not running.
      type: string
      examples: [worker, run_at, retry_delay, snoozed, unknown_program, members, sleep, signal, child, max_concurrency, limit]
    Failure:
      description: Why a task, a member or an attempt did not succeed.
      type: object
      required: [code, message]
      properties:
        code: { type: string, examples: [failed, lost, timed_out, cancelled, unknown_program, fan_out_failed, payload_missing] }
        message: { type: string }
    Attempt:
      type: object
      required: [run_id, ordinal, attempt, started_at]
      properties:
        run_id: { $ref: "#/components/schemas/ID" }
        ordinal: { $ref: "#/components/schemas/Count" }
        attempt: { type: integer, minimum: 1 }
        started_at: { $ref: "#/components/schemas/Time" }
        ended_at: { $ref: "#/components/schemas/Time" }
        outcome:
          description: Absent while the attempt runs.
          type: string
          examples: [succeeded, failed, snoozed, fan_out, continued, suspended, lost, timed_out, cancelled]
        error: { $ref: "#/components/schemas/Failure" }
