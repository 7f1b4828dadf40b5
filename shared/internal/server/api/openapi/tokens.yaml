paths:
  /v1/tokens:
    post:
      operationId: createToken
      tags: [tokens]
      summary: Make a token
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json: { schema: { $ref: "#/components/schemas/NewGrant" } }
      responses:
        "201":
          description: The token, with the only copy of its secret.
          content: { application/json: { schema: { $ref: "#/components/schemas/Token" } } }
        default: { $ref: "#/components/responses/Problem" }
    get:
      operationId: listTokens
      tags: [tokens]
      summary: List tokens, newest first
      description: Revoked and expired tokens stay for the retention period.
      x-roles: [admin]
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: Tokens without their secrets.
          content:
            application/json:
              schema:
                type: object
                required: [items, next_cursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Token" } }
                  next_cursor: { $ref: "#/components/schemas/NextCursor" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/tokens/{id}:
    delete:
      operationId: revokeToken
      tags: [tokens]
      summary: Revoke a token
      x-roles: [admin]
      parameters:
        - $ref: "#/components/parameters/ID"
      responses:
        "204": { description: The token stops working within a minute. A repeat succeeds. }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/whoami:
    get:
      operationId: whoami
      tags: [tokens]
      summary: Get what the caller's token allows
      x-roles: [admin, client, reader, worker]
      responses:
        "200":
          description: The token's grant.
          content: { application/json: { schema: { $ref: "#/components/schemas/Grant" } } }
        default: { $ref: "#/components/responses/Problem" }

components:
  schemas:
    Grant:
      type: object
      required: [role]
      properties: &grant
        role: { type: string, enum: [admin, client, reader, worker] }
        tenant_id: { $ref: "#/components/schemas/Name", description: Narrows a client or a reader. Absent means all tenants. }
        namespace: { $ref: "#/components/schemas/Name", description: Narrows it further. }
        queues: { type: array, maxItems: 100, items: { $ref: "#/components/schemas/Name" }, description: Required for a worker. }
        name: { $ref: "#/components/schemas/Name", description: A note for operators. }
        expires_at: { $ref: "#/components/schemas/Time", description: Absent for a token that lasts until it is revoked. }
    NewGrant: { type: object, additionalProperties: false, required: [role], properties: *grant }
    Token:
      type: object
      required: [token_id, role, created_at]
      properties:
        token_id: { $ref: "#/components/schemas/ID" }
        <<: *grant
        created_at: { $ref: "#/components/schemas/Time" }
        revoked_at: { $ref: "#/components/schemas/Time" }
        token: { type: string, description: The secret. Only the reply to its creation has it. }
