paths:
  /v1/stats:
    get:
      operationId: getStats
      tags: [monitoring]
      summary: Count what happened in each interval of a period
      description: |
        At most two minutes behind. The period is widened to whole steps, counted from the Unix epoch, and may have up to
        1,500. A step that is not whole hours reaches back three days, and covers at most 25 hours. Other steps reach back 35 days.
      x-roles: [admin, client, reader]
      parameters:
        - { name: since, in: query, description: Default an hour before until., schema: { $ref: "#/components/schemas/Time" } }
        - { name: until, in: query, description: Default now., schema: { $ref: "#/components/schemas/Time" } }
        - { name: step, in: query, description: Whole minutes. The default suits the period., schema: { type: string, examples: [1m, 1h] } }
        - { name: group_by, in: query, schema: { $ref: "#/components/schemas/GroupBy" } }
        - &tenant { name: tenant_id, in: query, description: Default the token's., schema: { $ref: "#/components/schemas/Name" } }
        - &namespace { name: namespace, in: query, description: Default the token's., schema: { $ref: "#/components/schemas/Name" } }
        - &queue { name: queue, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - &program { name: program, in: query, description: A program's id., schema: { type: string } }
        - { name: members, in: query, description: Count the members of fan-outs as well as tasks., schema: { type: boolean } }
      responses:
        "200":
          description: The statistics.
          content: { application/json: { schema: { $ref: "#/components/schemas/Stats" } } }
        "422": { $ref: "#/components/responses/StatsOff" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/failures:
    get:
      operationId: listFailureGroups
      tags: [monitoring]
      summary: List failed tasks in groups, largest first
      description: |
        It counts the tasks that failed in the period and have not been retried since. The period is widened to whole minutes, or
        to whole hours where it is over three days ago. GET /v1/tasks with group, ended_since and ended_until lists a group's tasks.
      x-roles: [admin, client, reader]
      parameters:
        - { name: since, in: query, description: Default a day before until., schema: { $ref: "#/components/schemas/Time" } }
        - { name: until, in: query, description: Default now., schema: { $ref: "#/components/schemas/Time" } }
        - *tenant
        - *namespace
        - *queue
        - *program
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The groups.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/FailureGroup" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        "422": { $ref: "#/components/responses/StatsOff" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/scopes:
    get:
      operationId: listScopes
      tags: [monitoring]
      summary: List the tenants and namespaces that have tasks or pipelines, by name
      x-roles: [admin, client, reader]
      parameters:
        - *tenant
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The scopes that the caller may see.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Scope" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        "422": { $ref: "#/components/responses/StatsOff" }
        default: { $ref: "#/components/responses/Problem" }

components:
  responses:
    StatsOff:
      description: "stats_off: the request needs statistics, and the deployment keeps none."
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }

  schemas:
    GroupBy: { type: string, enum: [queue, program, tenant] }
    Stats:
      type: object
      required: [since, until, step_ms, total, series]
      properties:
        since: { $ref: "#/components/schemas/Time" }
        until: { $ref: "#/components/schemas/Time" }
        step_ms: { $ref: "#/components/schemas/Count" }
        group_by: { $ref: "#/components/schemas/GroupBy" }
        total: { $ref: "#/components/schemas/Figures" }
        series: { type: array, description: The busiest first., items: { $ref: "#/components/schemas/Series" } }
    Series:
      type: object
      required: [key, total, intervals]
      properties:
        key:
          description: The queue, program or tenant. Empty without group_by, and for the sum of the series that have no room.
          type: string
        total: { $ref: "#/components/schemas/Figures" }
        intervals: { type: array, description: "Every interval, oldest first.", items: { $ref: "#/components/schemas/Figures" } }
    Figures:
      type: object
      required: [submitted, succeeded, failed, cancelled, retried]
      properties:
        start: { $ref: "#/components/schemas/Time", description: Only in an interval. }
        submitted: { $ref: "#/components/schemas/Count" }
        succeeded: { $ref: "#/components/schemas/Count" }
        failed: { $ref: "#/components/schemas/Count" }
        cancelled: { $ref: "#/components/schemas/Count" }
        retried: { $ref: "#/components/schemas/Count", description: "Failed attempts that another will follow, and operators' retries." }
        wait_ms: { $ref: "#/components/schemas/Percentiles", description: How long the attempts that began had waited for a worker. }
        run_ms: { $ref: "#/components/schemas/Percentiles", description: How long the attempts that ended had run. }
    Percentiles:
      description: Each is within 2% of the true one.
      type: object
      required: [count, p50, p95, p99]
      properties:
        count: { $ref: "#/components/schemas/Count" }
        p50: { type: number }
        p95: { type: number }
        p99: { type: number }
    FailureGroup:
      type: object
      required: [group, program, code, pattern, count, first_seen, last_seen]
      properties:
        group: { type: string, description: Selects the group's tasks in a filter. Empty for the sum of the groups that have no room. }
        program: { type: string }
        code: { type: string }
        pattern: { type: string, description: "The first line of the error's text, with ids and numbers masked." }
        count: { $ref: "#/components/schemas/Count" }
        first_seen: { $ref: "#/components/schemas/Time" }
        last_seen: { $ref: "#/components/schemas/Time" }
        example:
          type: object
          required: [task_id, tenant_id, namespace, message]
          properties:
            task_id: { $ref: "#/components/schemas/ID" }
            tenant_id: { $ref: "#/components/schemas/Name" }
            namespace: { $ref: "#/components/schemas/Name" }
            message: { type: string }
    Scope:
      type: object
      required: [tenant_id, namespace, active_at]
      properties:
        tenant_id: { $ref: "#/components/schemas/Name" }
        namespace: { $ref: "#/components/schemas/Name" }
        active_at: { $ref: "#/components/schemas/Time", description: "When something in it last changed, to within ten minutes." }
