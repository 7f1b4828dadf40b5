paths:
  /healthz:
    get:
      operationId: checkHealth
      tags: [site]
      summary: Check that the service answers
      description: It does not touch storage.
      security: []
      responses:
        "200":
          description: The service is up.
          content:
            application/json:
              schema: { type: object, required: [status], properties: { status: { type: string, enum: [ok] } } }
        default: { $ref: "#/components/responses/Problem" }

  /openapi.json:
    get:
      operationId: getOpenAPI
      tags: [site]
      summary: Get this document
      security: []
      responses:
        "200": { description: This document., content: { application/json: { schema: { type: object } } } }
        default: { $ref: "#/components/responses/Problem" }

  /:
    get:
      operationId: getConsole
      tags: [site]
      summary: Open the web console
      security: []
      responses:
        "200": { description: The console's page., content: { text/html: {} } }
        default: { $ref: "#/components/responses/Problem" }

  /console/{file}:
    get:
      operationId: getConsoleFile
      tags: [site]
      summary: Get a file of the web console
      description: The names of these files may change in any release.
      security: []
      parameters:
        - { name: file, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: The file., content: { "*/*": {} } }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Problem" }
