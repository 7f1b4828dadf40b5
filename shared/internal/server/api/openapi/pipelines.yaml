paths:
  /v1/pipelines:
    post:
      operationId: createPipeline
      tags: [pipelines]
      summary: Deploy a process function
      description: The scope and the manifest's pipeline_state_id name the pipeline. Another manifest or queue is a conflict.
      x-roles: [admin, client]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/CreatePipeline" } } }
      responses:
        "201":
          description: A new pipeline.
          content: &pipeline { application/json: { schema: { $ref: "#/components/schemas/Pipeline" } } }
        "200": { description: "A repeat: the same pipeline.", content: *pipeline }
        "409": { $ref: "#/components/responses/Conflict" }
        "422": { $ref: "#/components/responses/UnknownQueue" }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: listPipelines
      tags: [pipelines]
      summary: List a scope's pipelines, newest first
      description: tenant_id and namespace are required, except with pipeline_state_id, which by default searches all that the token may see.
      x-roles: [admin, client, reader]
      parameters:
        - { name: tenant_id, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: namespace, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: pipeline_state_id, in: query, schema: { type: string, minLength: 1 } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: Pipelines without their manifests.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Pipeline" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        "422": { $ref: "#/components/responses/StatsOff" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/pipelines/{id}:
    parameters: &id
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getPipeline
      tags: [pipelines]
      summary: Get a pipeline's status
      x-roles: [admin, client, reader]
      responses:
        "200": { description: The pipeline with its manifest., content: *pipeline }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deletePipeline
      tags: [pipelines]
      summary: Delete a pipeline with its state and output
      x-roles: [admin, client]
      responses:
        "204": { description: Its state id is free at once. A repeat within an hour succeeds. }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/pipelines/{id}/batches:
    parameters: *id
    post:
      operationId: sendBatch
      tags: [pipelines]
      summary: Send rows, a watermark, or both
      description: A bad or late row refuses the whole batch. Without an Idempotency-Key, a repeat is another batch.
      x-roles: [admin, client]
      parameters:
        - name: late
          in: query
          description: With drop, late rows are left out and listed, and the rest are accepted.
          schema: { type: string, enum: [reject, drop], default: reject }
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Batch" } } }
      responses:
        "202":
          description: The batch is durable. A repeated key gets the first answer.
          headers:
            Idempotent-Replayed: { description: Present if the key was known and nothing was added., schema: { type: boolean } }
          content: { application/json: { schema: { $ref: "#/components/schemas/Receipt" } } }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/KeyConflict" }
        "422": { $ref: "#/components/responses/LateRow" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/pipelines/{id}/output:
    parameters: *id
    get:
      operationId: readOutput
      tags: [pipelines]
      summary: Read output rows in commit order
      description: With wait, the reply is held until there is a row or the time is up.
      x-roles: [admin, client, reader]
      parameters:
        - name: cursor
          in: query
          description: A next_cursor, or end for only the rows to come. Absent means the oldest row that is kept.
          schema: { type: string }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 1000 } }
        - name: order
          in: query
          description: newest reads backwards, from the cursor or else from the end, and takes no wait.
          schema: { type: string, enum: [oldest, newest], default: oldest }
        - $ref: "#/components/parameters/Wait"
      responses:
        "200":
          description: The page is empty only if nothing follows the cursor yet.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Row" } }
                  next_cursor: { type: [string, "null"], description: "Null only at the end of order=newest, so that a reader can follow." }
        "404": { $ref: "#/components/responses/NotFound" }
        "410": { $ref: "#/components/responses/CursorExpired" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/pipelines/{id}/state:
    parameters: *id
    get:
      operationId: getKeyState
      tags: [pipelines]
      summary: Get one key's state and timers
      x-roles: [admin, client, reader]
      parameters:
        - name: key
          in: query
          required: true
          description: A JSON object of the key columns.
          schema: { type: string, examples: ['{"account":"a-17"}'] }
      responses:
        "200":
          description: What was last committed. A key that was never seen is absent.
          content: { application/json: { schema: { $ref: "#/components/schemas/KeyState" } } }
        "404": { $ref: "#/components/responses/NotFound" }
        "410": { $ref: "#/components/responses/CursorExpired" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/pipelines/{id}/resume:
    parameters: *id
    post:
      operationId: resumePipeline
      tags: [pipelines]
      summary: End a halt by trying the same place again
      x-roles: [admin, client]
      requestBody: &resolve
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Resolve" } } }
      responses: &operated
        "200": { description: The pipeline. A repeat changes nothing., content: *pipeline }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/pipelines/{id}/skip:
    parameters: *id
    post:
      operationId: skipActivation
      tags: [pipelines]
      summary: End a halt by leaving out the row or timer that it names
      x-roles: [admin, client]
      requestBody: *resolve
      responses: *operated

  /v1/pipelines/{id}/upgrade:
    parameters: *id
    post:
      operationId: upgradePipeline
      tags: [pipelines]
      summary: Replace the manifest, and end any halt
      description: The new one has the same function id, schemas, keys and state name, and drops no timer name.
      x-roles: [admin, client]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Upgrade" } } }
      responses: *operated

components:
  schemas:
    CreatePipeline:
      type: object
      additionalProperties: false
      required: [tenant_id, namespace, queue, manifest]
      properties:
        tenant_id: { $ref: "#/components/schemas/Name" }
        namespace: { $ref: "#/components/schemas/Name" }
        queue: { $ref: "#/components/schemas/Name" }
        manifest: { $ref: "#/components/schemas/Manifest" }
    Resolve:
      type: object
      additionalProperties: false
      required: [halt_id]
      properties:
        halt_id: { type: integer, format: int64, minimum: 1, description: "The halt to end, so that a repeat cannot skip a second row." }
    Upgrade:
      type: object
      additionalProperties: false
      required: [from_sha256, manifest]
      properties:
        from_sha256: { $ref: "#/components/schemas/SHA256", description: The manifest_sha256 to replace. }
        manifest: { $ref: "#/components/schemas/Manifest" }
    Row: { type: object, description: "One field for each column of the schema. On input, a nullable one may be left out." }
    Watermark: { type: [integer, "null"], format: int64, description: Microseconds since 1970. Null until a batch sets it. }
    Batch:
      type: object
      additionalProperties: false
      properties:
        rows: { type: array, items: { $ref: "#/components/schemas/Row" } }
        watermark_us: { type: [integer, "null"], format: int64, description: Raises the watermark after the rows. }
        lateness_us: { type: [integer, "null"], format: int64, minimum: 0, description: "Raises it after each row, to its time less this." }
        allow_jumps: { type: boolean, description: "Accepts a row that, through lateness_us, moves the watermark far into the future." }
    Receipt:
      type: object
      required: [sequence, accepted_rows, watermark_us]
      properties:
        sequence: { $ref: "#/components/schemas/Count", description: "The batch's place in the input, from 1." }
        accepted_rows: { $ref: "#/components/schemas/Count" }
        dropped: { type: array, items: { type: integer }, description: The indexes of the late rows that were left out. }
        watermark_us: { $ref: "#/components/schemas/Watermark" }

    Pipeline:
      type: object
      required:
        [pipeline_id, tenant_id, namespace, queue, function_id, pipeline_state_id, manifest_sha256, state, accepted_sequence,
         processed_sequence, lag, watermark_us, processed_watermark_us, keys, timers, state_bytes, output_rows, skipped, created_at]
      properties:
        pipeline_id: { $ref: "#/components/schemas/ID" }
        tenant_id: { $ref: "#/components/schemas/Name" }
        namespace: { $ref: "#/components/schemas/Name" }
        queue: { $ref: "#/components/schemas/Name" }
        function_id: { type: string }
        pipeline_state_id: { type: string }
        manifest_sha256: { $ref: "#/components/schemas/SHA256" }
        state: { type: string, enum: [running, halted], description: It accepts batches in both. }
        accepted_sequence: { $ref: "#/components/schemas/Count" }
        processed_sequence: { $ref: "#/components/schemas/Count", description: The last batch whose rows and timers are committed. }
        lag: { $ref: "#/components/schemas/Count", description: The batches between the two. }
        watermark_us: { $ref: "#/components/schemas/Watermark", description: After every accepted batch. A row before it is late. }
        processed_watermark_us: { $ref: "#/components/schemas/Watermark", description: The one that the timers have reached. }
        keys: { $ref: "#/components/schemas/Count" }
        timers: { $ref: "#/components/schemas/Count" }
        state_bytes: { $ref: "#/components/schemas/Count" }
        output_rows: { $ref: "#/components/schemas/Count" }
        skipped: { $ref: "#/components/schemas/Count", description: Rows and timers that an operator skipped. }
        wait_reason: { type: string, description: "For people: why a running pipeline with lag has no runner." }
        error: { $ref: "#/components/schemas/Halt" }
        created_at: { $ref: "#/components/schemas/Time" }
        processed_at: { $ref: "#/components/schemas/Time" }
        manifest: { $ref: "#/components/schemas/Manifest" }
    Halt:
      description: Where and why a pipeline stopped. All before that place is committed, and nothing from it on.
      type: object
      required: [halt_id, code, message, sequence, halted_at]
      properties:
        halt_id: { $ref: "#/components/schemas/Count" }
        code: { type: string, examples: [handler_failed, invalid_result, limit_exceeded, runner_lost, unknown_function, unreadable] }
        message: { type: string }
        sequence: { $ref: "#/components/schemas/Count", description: The batch. }
        row: { $ref: "#/components/schemas/Count", description: The row's index in the batch as it was sent. }
        timer: { type: string }
        key: { type: object, description: "The key columns, unless they take over 1 KiB." }
        halted_at: { $ref: "#/components/schemas/Time" }
    KeyState:
      type: object
      required: [key, state, timers, processed_sequence]
      properties:
        key: { type: object, description: The key columns. }
        state: { type: string, enum: [absent, "null", value] }
        value: { type: integer, format: int64 }
        timers:
          type: array
          items:
            type: object
            required: [name, at_us]
            properties: { name: { type: string }, at_us: { type: integer, format: int64 } }
        processed_sequence: { $ref: "#/components/schemas/Count" }
