paths:
  /v1/hooks:
    get:
      operationId: listHooks
      tags: [hooks]
      summary: List hooks, in order of name
      x-roles: [admin]
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: Hooks without their secrets.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Hook" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/hooks/{name}:
    parameters: &name
      - { name: name, in: path, required: true, schema: { $ref: "#/components/schemas/HookName" } }
    put:
      operationId: putHook
      tags: [hooks]
      summary: Declare a hook, or replace its declaration
      description: A change applies within a minute, to what happens from then on. Replacing a hook keeps its secret.
      x-roles: [admin]
      parameters:
        - { name: dry_run, in: query, description: Only check the request., schema: { type: boolean } }
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/HookSpec" } } }
      responses:
        "200":
          description: The hook existed. The reply has a secret only if the hook had none.
          content: &hook { application/json: { schema: { $ref: "#/components/schemas/Hook" } } }
        "201": { description: "The hook is new. If it has a url, this reply has the only copy of its secret.", content: *hook }
        "204": { description: The dry run found nothing wrong. }
        "409": { $ref: "#/components/responses/Conflict" }
        "422": { $ref: "#/components/responses/CannotRun" }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: getHook
      tags: [hooks]
      summary: Get a hook
      x-roles: [admin]
      responses:
        "200": { description: The hook without its secret., content: *hook }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deleteHook
      tags: [hooks]
      summary: Delete a hook
      x-roles: [admin]
      responses:
        "204": { description: The hook and its secrets are gone. Its deliveries that have not ended will fail. }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/hooks/{name}/rotate:
    parameters: *name
    post:
      operationId: rotateHook
      tags: [hooks]
      summary: Give a hook with a url a new secret
      description: For a day, requests are signed with the old secret too.
      x-roles: [admin]
      responses:
        "200": { description: "The hook, with the only copy of its new secret.", content: *hook }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/hooks/{name}/test:
    parameters: *name
    post:
      operationId: testHook
      tags: [hooks]
      summary: Send a hook.test event to a hook's url or event_bus
      x-roles: [admin]
      responses:
        "202":
          description: The delivery, which has one attempt. Wait for it as for any task.
          content: { application/json: { schema: { $ref: "#/components/schemas/Task" } } }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/hooks/{name}/deliveries:
    parameters: *name
    get:
      operationId: listDeliveries
      tags: [hooks]
      summary: List a hook's deliveries, newest first
      description: A delivery is a task, which an admin reads, cancels and retries as any other. A hook that starts tasks has none.
      x-roles: [admin]
      parameters:
        - $ref: "#/components/parameters/State"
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
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

components:
  schemas:
    HookName: { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$" }
    HookSpec:
      type: object
      additionalProperties: false
      required: ["on", to]
      properties: &spec
        "on":
          type: array
          minItems: 1
          uniqueItems: true
          items: { type: string, enum: [succeeded, failed, cancelled, pipeline_halted, pipeline_row] }
        match:
          description: All that are given must hold.
          type: object
          additionalProperties: false
          properties:
            queue: { $ref: "#/components/schemas/Name" }
            tenant_id: { $ref: "#/components/schemas/Name" }
            namespace: { $ref: "#/components/schemas/Name" }
            programs:
              description: Narrows the events of tasks.
              type: array
              minItems: 1
              maxItems: 50
              items: { $ref: "#/components/schemas/ProgramPart" }
            pipeline: { type: string, minLength: 1, description: A pipeline_state_id. Narrows the events of pipelines. }
            row:
              description: The values that an output row must have, by column.
              type: object
              minProperties: 1
              maxProperties: 16
              additionalProperties: { type: [string, number, boolean, "null"] }
        to:
          type: object
          additionalProperties: false
          minProperties: 1
          maxProperties: 1
          properties:
            url: { type: string, maxLength: 2048, description: "Gets each event as a POST, signed as Standard Webhooks specifies." }
            event_bus: { type: string, description: The name or the ARN of an EventBridge bus. }
            task:
              description: Each event starts this task, in the event's scope and with the event as its data.
              type: object
              additionalProperties: false
              required: [queue, program]
              properties:
                queue: { $ref: "#/components/schemas/Name" }
                program: { $ref: "#/components/schemas/Program" }
                retry_policy: { $ref: "#/components/schemas/RetryPolicy" }
                attempt_timeout_ms: { $ref: "#/components/schemas/AttemptTimeout" }
        project: { $ref: "#/components/schemas/Name", description: Set by errand apply. }
    Hook:
      type: object
      required: [name, "on", to, created_at, updated_at]
      properties:
        name: { $ref: "#/components/schemas/HookName" }
        <<: *spec
        created_at: { $ref: "#/components/schemas/Time" }
        updated_at: { $ref: "#/components/schemas/Time" }
        rotating_until: { $ref: "#/components/schemas/Time", description: Set while requests are also signed with an earlier secret. }
        secret: { type: string, description: Only the reply that makes a secret has it. }
