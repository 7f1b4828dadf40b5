paths:
  /v1/limits:
    get:
      operationId: listLimits
      tags: [limits]
      summary: List the limits, in order of name
      x-roles: [admin]
      responses:
        "200": &limits
          description: All of them, in one page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/NamedLimit" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/pauses:
    get:
      operationId: listPauses
      tags: [limits]
      summary: List the paused limits that can match the caller's tasks
      x-roles: [admin, client, reader]
      responses:
        "200": *limits
        default: { $ref: "#/components/responses/Problem" }

  /v1/limits/{name}:
    put:
      operationId: putLimit
      tags: [limits]
      summary: Declare a limit, or replace it
      description: It applies within a minute, also to tasks that exist. A limit with a project never lifts a pause.
      x-roles: [admin]
      parameters:
        - &name { name: name, in: path, required: true, schema: { $ref: "#/components/schemas/LimitName" } }
        - { name: dry_run, in: query, description: Check the limit and store nothing., schema: { type: boolean } }
      requestBody:
        required: true
        content:
          application/json: { schema: { $ref: "#/components/schemas/NewLimit" } }
      responses:
        "200":
          description: The limit was replaced.
          content: &limit { application/json: { schema: { $ref: "#/components/schemas/NamedLimit" } } }
        "201": { description: The limit is new., content: *limit }
        "204": { description: The dry run found nothing wrong. }
        "409": { $ref: "#/components/responses/Conflict" }
        "422": { $ref: "#/components/responses/CannotRun" }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: getLimit
      tags: [limits]
      summary: Get a limit
      x-roles: [admin]
      parameters: [*name]
      responses:
        "200": { description: The limit., content: *limit }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deleteLimit
      tags: [limits]
      summary: Remove a limit, and let the tasks that it holds go on
      x-roles: [admin]
      parameters:
        - *name
        - name: project
          in: query
          description: Refuse if the limit is paused, or is not this project's.
          schema: { $ref: "#/components/schemas/Name" }
      responses:
        "204": { description: The limit is gone. }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/limits/{name}/resume:
    post:
      operationId: resumeLimit
      tags: [limits]
      summary: Lift a limit's pause
      description: A limit that is only a pause is deleted. Any other keeps its other fields.
      x-roles: [admin]
      parameters: [*name]
      responses:
        "204": { description: No limit of this name is paused. A repeat succeeds. }
        default: { $ref: "#/components/responses/Problem" }

  /v1/limits/{name}/keys:
    get:
      operationId: listLimitKeys
      tags: [limits]
      summary: List a limit's keys that have tasks running or waiting
      x-roles: [admin]
      parameters:
        - *name
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: Keys, in no particular order. A page may be empty and have a next one.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/LimitKey" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

components:
  parameters:
    Priority: { name: priority, in: query, schema: { $ref: "#/components/schemas/Priority" } }

  schemas:
    Priority:
      description: Which tasks go first. It is no part of the identity, and members and children inherit it. Absent means normal.
      type: string
      enum: [high, normal, low]
    LimitName: { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$" }
    NewLimit:
      description: It needs at least one of concurrency, rate and paused.
      type: object
      additionalProperties: false
      properties: &fields
        match:
          description: All that are given must hold.
          type: object
          properties:
            queue: { $ref: "#/components/schemas/Name" }
            programs: { type: array, minItems: 1, maxItems: 50, items: { type: string }, description: Ids without versions. }
            tenant_id: { $ref: "#/components/schemas/Name" }
        per:
          description: JSON pointers into the submission. Each distinct list of values is a key, with a limit of its own.
          type: array
          maxItems: 8
          items: { type: string, maxLength: 256, examples: [/data/account] }
        concurrency: { type: integer, minimum: 1, maximum: 100, description: The most attempts that hold a lease at once for a key. }
        rate:
          description: No span of per_ms holds more than count claims for a key.
          type: object
          required: [count, per_ms]
          properties:
            count: { type: integer, minimum: 1, maximum: 1000000 }
            per_ms: { type: integer, format: int64, minimum: 1, maximum: 2678400000 }
        paused: { type: boolean, description: Nothing that matches starts. Running attempts finish. }
        project: { $ref: "#/components/schemas/Name", description: The project file that declares the limit. }
    NamedLimit:
      type: object
      required: [name, match, updated_at]
      properties:
        name: { $ref: "#/components/schemas/LimitName" }
        <<: *fields
        updated_at: { $ref: "#/components/schemas/Time" }
    LimitKey:
      type: object
      required: [values, running, waiting, oldest_wait_ms]
      properties:
        values:
          description: The value at each pointer of per. One of over 200 bytes is cut, and becomes a string. A pause has none.
          type: array
          items: { $ref: "#/components/schemas/Payload" }
        running: { $ref: "#/components/schemas/Count", description: "Tasks that have a slot: running, or on their way to a worker." }
        waiting: { $ref: "#/components/schemas/Count", description: "Exact up to 1,000, and an estimate above that." }
        waiting_since: { $ref: "#/components/schemas/Time" }
        oldest_wait_ms: { $ref: "#/components/schemas/Count" }
        held_until: { $ref: "#/components/schemas/Time", description: The end of a handler's hold_limit. }
