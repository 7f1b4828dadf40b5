paths:
  /v1/operations:
    post:
      operationId: startOperation
      tags: [monitoring]
      summary: Retry or cancel all the tasks that match a filter
      description: |
        An operation is a task in the filter's scope: read it for its progress, and cancel it to stop it. Its result is an
        OperationResult. It touches only tasks that matched when it began, each at most once. It needs format 2; a dry run does not.
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Operation" } } }
      responses:
        "201":
          description: The new operation.
          content: { application/json: { schema: { $ref: "#/components/schemas/Task" } } }
        "200":
          description: The count of a dry run, or the operation that has this Idempotency-Key.
          content:
            application/json:
              schema: { oneOf: [{ $ref: "#/components/schemas/OperationCount" }, { $ref: "#/components/schemas/Task" }] }
        "409": { $ref: "#/components/responses/KeyConflict" }
        "422":
          description: format_too_old, or stats_off for a filter that spans scopes.
          content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: listOperations
      tags: [monitoring]
      summary: List the operations that the caller may see
      x-roles: [admin, client, reader]
      parameters:
        - { name: tenant_id, in: query, description: Default the token's., schema: { $ref: "#/components/schemas/Name" } }
        - { name: namespace, in: query, description: Default the token's., schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The operations' tasks, in the order of GET /v1/tasks.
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

components:
  schemas:
    Operation:
      type: object
      additionalProperties: false
      required: [action, filter]
      properties:
        action: { type: string, enum: [retry, cancel] }
        filter: { $ref: "#/components/schemas/Filter" }
        per_second: { type: integer, minimum: 1, maximum: 1000, default: 50 }
        program_version: { $ref: "#/components/schemas/ProgramPart", description: As in a retry of one task. }
        fresh: { type: boolean, default: false, description: As in a retry of one task. }
        dry_run: { type: boolean, default: false, description: Only count the tasks. }
    Filter:
      description: The query parameters of GET /v1/tasks, under the same rules.
      type: object
      additionalProperties: false
      properties:
        tenant_id: { $ref: "#/components/schemas/Name" }
        namespace: { $ref: "#/components/schemas/Name" }
        state: { $ref: "#/components/schemas/State" }
        queue: { $ref: "#/components/schemas/Name" }
        correlation_key: { type: string, maxLength: 512 }
        idempotency_key: { $ref: "#/components/schemas/IdempotencyKey" }
        program: { type: string, examples: [export, export@2] }
        since: { $ref: "#/components/schemas/Time" }
        until: { $ref: "#/components/schemas/Time" }
        ended_since: { $ref: "#/components/schemas/Time" }
        ended_until: { $ref: "#/components/schemas/Time" }
        parent_id: { type: string }
        schedule: { $ref: "#/components/schemas/Name" }
        group: { type: string }
        id_prefix: { type: string, minLength: 4, maxLength: 36 }
        failed_members: { type: boolean, enum: [true] }
    OperationCount:
      type: object
      required: [count, skipped, complete]
      properties:
        count: { $ref: "#/components/schemas/Count", description: The tasks that the operation would touch. }
        skipped: { $ref: "#/components/schemas/Count", description: The tasks that match but would refuse the action. }
        complete: { type: boolean, description: "False if there were too many to read, and the counts are lower bounds." }
    Progress:
      type: object
      additionalProperties: false
      required: [done]
      properties:
        done: { $ref: "#/components/schemas/Count" }
        total: { $ref: "#/components/schemas/Count", description: Absent if it is not known. }
        message: { type: string, maxLength: 256 }
