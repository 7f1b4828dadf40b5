paths:
  /v1/fanouts:
    post:
      operationId: submitFanOut
      tags: [fan-outs]
      summary: Submit a task that is only a fan-out
      description: The task starts waiting and ends with the fan-out. Repeats are treated as those of a submission.
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Priority"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/SubmitFanOut" } } }
      responses:
        "201":
          description: A new task.
          content: &task { application/json: { schema: { $ref: "#/components/schemas/Task" } } }
        "200": { description: "A repeat: the same task in its current state.", content: *task }
        "409": { $ref: "#/components/responses/KeyConflict" }
        "422": { $ref: "#/components/responses/CannotRun" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/fanouts/pages:
    post:
      operationId: uploadItems
      tags: [fan-outs]
      summary: Upload a page of items
      description: For items that do not fit one request. A fan-out may name the page for 24 hours.
      x-roles: [admin, client, worker]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [items]
              properties:
                items: { $ref: "#/components/schemas/Items" }
      responses:
        "201":
          description: The page.
          content:
            application/json:
              schema:
                type: object
                required: [page, count]
                properties:
                  page: { type: string, description: "A random id, which is all that gives access to the items." }
                  count: { $ref: "#/components/schemas/Count" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tasks/{id}/members:
    get:
      operationId: listMembers
      tags: [fan-outs]
      summary: List the members of a task's latest fan-out, in order
      x-roles: [admin, client, reader, worker]
      parameters:
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/State"
        - { name: step, in: query, description: The fan-out's step., schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - { name: Errand-Lease, in: header, description: "The task's lease, which a worker must show.", schema: { type: string } }
      responses:
        "200":
          description: Members with their payloads.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Member" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/LeaseLost" }
        "410": { $ref: "#/components/responses/CursorExpired" }
        default: { $ref: "#/components/responses/Problem" }

components:
  schemas:
    FanOut:
      description: It has items or pages, not both. The retry policy and the timeout are each member's.
      type: object
      additionalProperties: false
      required: [program]
      properties: &fanOut
        queue: { $ref: "#/components/schemas/Name", description: "In an outcome, it defaults to the task's own." }
        program: { $ref: "#/components/schemas/Program" }
        items: { $ref: "#/components/schemas/Items" }
        pages: { type: array, maxItems: 512, items: { type: string }, description: "Uploaded pages, in order." }
        retry_policy: { $ref: "#/components/schemas/RetryPolicy" }
        attempt_timeout_ms: { $ref: "#/components/schemas/AttemptTimeout" }
        max_concurrency: { type: integer, minimum: 1, maximum: 10000, default: 1000 }
        mode: { $ref: "#/components/schemas/Mode" }
        max_failures: { type: integer, minimum: 0, maximum: 100000, default: 0, description: Only for the mode all. }
    SubmitFanOut:
      description: A FanOut with the scope of its task.
      type: object
      additionalProperties: false
      required: [tenant_id, namespace, queue, program]
      properties:
        tenant_id: { $ref: "#/components/schemas/Name" }
        namespace: { $ref: "#/components/schemas/Name" }
        correlation_key: { $ref: "#/components/schemas/CorrelationKey" }
        <<: *fanOut
    Items: { type: array, minItems: 1, maxItems: 100000, items: { $ref: "#/components/schemas/Payload" } }
    Mode:
      description: |
        all fails once more than max_failures members have failed, all_settled succeeds when every member has ended,
        and race ends as its first member to end did.
      type: string
      enum: [all, all_settled, race]
      default: all
    FanOutStatus:
      description: The progress of a task's latest fan-out. The five counts add up to total.
      type: object
      required: [state, mode, program, total, pending, active, succeeded, failed, cancelled]
      properties:
        state: { type: string, enum: [running, succeeded, failed, cancelled] }
        mode: { $ref: "#/components/schemas/Mode" }
        program: { $ref: "#/components/schemas/Program" }
        total: { $ref: "#/components/schemas/Count" }
        pending: { $ref: "#/components/schemas/Count", description: Members that have no slot yet. }
        active: { $ref: "#/components/schemas/Count", description: Members that are queued or running. }
        succeeded: { $ref: "#/components/schemas/Count" }
        failed: { $ref: "#/components/schemas/Count" }
        cancelled: { $ref: "#/components/schemas/Count" }
        winner: { $ref: "#/components/schemas/Count", description: The index of the member that decided a race. }
    Member:
      type: object
      required: [ordinal, index, state, attempt]
      properties:
        ordinal: { $ref: "#/components/schemas/Count" }
        index: { $ref: "#/components/schemas/Count", description: "Its item's place, from 0." }
        state: { $ref: "#/components/schemas/State" }
        attempt: { $ref: "#/components/schemas/Count" }
        wait_reason: { $ref: "#/components/schemas/WaitReason" }
        limit: { $ref: "#/components/schemas/LimitName", description: The limit that it waits for. }
        missing_payloads: { $ref: "#/components/schemas/MissingPayloads" }
        data: { $ref: "#/components/schemas/Payload" }
        result: { $ref: "#/components/schemas/Payload" }
        error: { $ref: "#/components/schemas/Failure" }
