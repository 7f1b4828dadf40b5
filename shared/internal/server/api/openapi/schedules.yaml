paths:
  /v1/schedules:
    get:
      operationId: listSchedules
      tags: [schedules]
      summary: List schedules, newest first
      description: Without tenant_id or namespace it lists all that the token may see. A page has at most 100.
      x-roles: [admin, client, reader]
      parameters:
        - { name: tenant_id, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: namespace, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: program, in: query, description: The id of the program that the schedule starts., schema: { type: string } }
        - { name: project, in: query, description: The project whose file made it., schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: Schedules without their tasks' data.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Schedule" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/schedules/{name}:
    put:
      operationId: putSchedule
      tags: [schedules]
      summary: Create a schedule, or replace its definition
      description: The same definition again changes nothing. A paused schedule stays paused.
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ScheduleName"
        - $ref: "#/components/parameters/ScheduleTenant"
        - $ref: "#/components/parameters/ScheduleNamespace"
        - { name: dry_run, in: query, description: Only check the request., schema: { type: boolean } }
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/ScheduleSpec" } } }
      responses:
        "200":
          description: The schedule existed.
          content: { application/json: { schema: { $ref: "#/components/schemas/Schedule" } } }
        "201":
          description: The schedule is new.
          content: { application/json: { schema: { $ref: "#/components/schemas/Schedule" } } }
        "204": { description: The dry run found nothing to refuse. }
        "422": { $ref: "#/components/responses/CannotRun" }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: getSchedule
      tags: [schedules]
      summary: Get a schedule
      x-roles: [admin, client, reader]
      parameters:
        - $ref: "#/components/parameters/ScheduleName"
        - $ref: "#/components/parameters/ScheduleTenant"
        - $ref: "#/components/parameters/ScheduleNamespace"
      responses:
        "200":
          description: The schedule.
          content: { application/json: { schema: { $ref: "#/components/schemas/Schedule" } } }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deleteSchedule
      tags: [schedules]
      summary: Delete a schedule
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ScheduleName"
        - $ref: "#/components/parameters/ScheduleTenant"
        - $ref: "#/components/parameters/ScheduleNamespace"
      responses:
        "204": { description: There is no such schedule now. The tasks that it started go on. }
        default: { $ref: "#/components/responses/Problem" }

  /v1/schedules/{name}/pause:
    post:
      operationId: pauseSchedule
      tags: [schedules]
      summary: Stop a schedule's ticks
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ScheduleName"
        - $ref: "#/components/parameters/ScheduleTenant"
        - $ref: "#/components/parameters/ScheduleNamespace"
      responses:
        "200":
          description: The schedule.
          content: { application/json: { schema: { $ref: "#/components/schemas/Schedule" } } }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/schedules/{name}/resume:
    post:
      operationId: resumeSchedule
      tags: [schedules]
      summary: Let a paused schedule go on from its next tick
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ScheduleName"
        - $ref: "#/components/parameters/ScheduleTenant"
        - $ref: "#/components/parameters/ScheduleNamespace"
      responses:
        "200":
          description: The schedule.
          content: { application/json: { schema: { $ref: "#/components/schemas/Schedule" } } }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/schedules/{name}/run:
    post:
      operationId: runSchedule
      tags: [schedules]
      summary: Start a schedule's task now
      description: It runs during a pause too, and whatever overlap says.
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ScheduleName"
        - $ref: "#/components/parameters/ScheduleTenant"
        - $ref: "#/components/parameters/ScheduleNamespace"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200":
          description: The task that this Idempotency-Key started before.
          content: { application/json: { schema: { $ref: "#/components/schemas/Task" } } }
        "201":
          description: The new task.
          content: { application/json: { schema: { $ref: "#/components/schemas/Task" } } }
        "422": { $ref: "#/components/responses/CannotRun" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/schedules/{name}/backfill:
    post:
      operationId: backfillSchedule
      tags: [schedules]
      summary: Start the tasks of up to 1,000 past ticks
      description: A tick that has a task gets no second one, so the request is safe to repeat.
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ScheduleName"
        - $ref: "#/components/parameters/ScheduleTenant"
        - $ref: "#/components/parameters/ScheduleNamespace"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Backfill" } } }
      responses:
        "200":
          description: Every tick of the span now has a task.
          content: { application/json: { schema: { $ref: "#/components/schemas/Backfilled" } } }
        "422": { $ref: "#/components/responses/CannotRun" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/schedules/{name}/upgrade:
    post:
      operationId: upgradeSchedule
      tags: [schedules]
      summary: Move a schedule to another version of its program
      x-roles: [admin, client]
      parameters:
        - $ref: "#/components/parameters/ScheduleName"
        - $ref: "#/components/parameters/ScheduleTenant"
        - $ref: "#/components/parameters/ScheduleNamespace"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Program" } } }
      responses:
        "200":
          description: The schedule.
          content: { application/json: { schema: { $ref: "#/components/schemas/Schedule" } } }
        "409": { $ref: "#/components/responses/Conflict" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

components:
  parameters:
    ScheduleName: { name: name, in: path, required: true, schema: { type: string, pattern: "^[A-Za-z0-9._-]{1,128}$" } }
    ScheduleTenant: { name: tenant_id, in: query, required: true, schema: { $ref: "#/components/schemas/Name" } }
    ScheduleNamespace: { name: namespace, in: query, required: true, schema: { $ref: "#/components/schemas/Name" } }

  schemas:
    ScheduledTask:
      description: A submission without its scope. A request must have data, and a list leaves it out.
      type: object
      additionalProperties: false
      required: [queue, program]
      properties:
        queue: { $ref: "#/components/schemas/Name" }
        program: { $ref: "#/components/schemas/Program" }
        correlation_key: { type: [string, "null"], maxLength: 512 }
        data: { $ref: "#/components/schemas/Payload" }
        retry_policy: { $ref: "#/components/schemas/RetryPolicy" }
        attempt_timeout_ms: { type: integer, minimum: 60000, maximum: 86400000, default: 300000 }
    ScheduleSpec:
      description: It has either cron or every_ms.
      type: object
      additionalProperties: false
      required: [task]
      properties: &spec
        cron: { type: string, maxLength: 512, examples: ["30 2 * * MON-FRI", "@daily"] }
        time_zone: { type: string, description: The IANA zone of cron. UTC if left out., examples: [Europe/Berlin] }
        every_ms: { type: integer, format: int64, minimum: 1000, maximum: 31622400000, description: Counted from the Unix epoch. }
        task: { $ref: "#/components/schemas/ScheduledTask" }
        overlap: { type: string, enum: [skip, allow, queue], default: skip, description: If the last tick's task has not ended. }
        catch_up_ms:
          description: After an outage, ticks younger than this still run.
          type: integer
          format: int64
          minimum: 0
          maximum: 31622400000
          default: 3600000
        jitter_ms: { type: integer, minimum: 0, maximum: 86400000, description: Each tick is delayed by one fixed offset below this. }
        project: { $ref: "#/components/schemas/Name", description: Set by errand apply. }
    Schedule:
      type: object
      required: [tenant_id, namespace, name, task, overlap, catch_up_ms, paused, next, latest, skipped, missed, created_at, updated_at]
      properties:
        tenant_id: { $ref: "#/components/schemas/Name" }
        namespace: { $ref: "#/components/schemas/Name" }
        name: { type: string }
        <<: *spec
        paused: { type: boolean }
        next:
          description: The next five nominal times, with the offsets of the schedule's zone. Empty during a pause.
          type: array
          items: { type: string, format: date-time }
        jitter_offset_ms: { $ref: "#/components/schemas/Count", description: How long after its nominal time each tick starts. }
        waiting_tick: { $ref: "#/components/schemas/Time", description: The tick that waits for the last task to end. }
        latest:
          description: Up to five tasks that ticks or run started, newest first.
          type: array
          items:
            type: object
            required: [scheduled_for, task_id]
            properties:
              scheduled_for: { $ref: "#/components/schemas/Time" }
              task_id: { $ref: "#/components/schemas/ID" }
              state: { $ref: "#/components/schemas/State", description: "Absent if the task has expired, or is only now being started." }
        skipped: { $ref: "#/components/schemas/Count", description: The ticks that overlap passed over. }
        missed: { $ref: "#/components/schemas/Count", description: The ticks that an outage passed over. }
        created_at: { $ref: "#/components/schemas/Time" }
        updated_at: { $ref: "#/components/schemas/Time", description: When the definition last changed. }
    Backfill:
      description: Both ends are included.
      type: object
      additionalProperties: false
      required: [from, to]
      properties:
        from: { $ref: "#/components/schemas/Time" }
        to: { $ref: "#/components/schemas/Time" }
    Backfilled:
      type: object
      required: [ticks, started]
      properties:
        ticks: { $ref: "#/components/schemas/Count", description: The ticks in the span. }
        started: { $ref: "#/components/schemas/Count", description: Those that had no task until this request. }
