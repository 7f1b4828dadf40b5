components:
  schemas:
    Manifest:
      description: A process function's descriptor, of at most 65,536 bytes.
      type: object
      additionalProperties: false
      required:
        [version, protocol_version, runtime, function_id, pipeline_state_id, implementation_digest, input_schema, output_schema,
         key_columns, partitioning_abi, event_time_column, output_event_time_column, late_event_policy, input_changelog,
         output_changelog, value_state_name, state_codec_version, timer_names, determinism, limits]
      properties:
        version: { type: integer, enum: [1] }
        protocol_version: { type: integer, enum: [1] }
        runtime: { type: string, enum: [trusted_native_go, remote_python] }
        function_id: { type: string, minLength: 1 }
        pipeline_state_id: { type: string, minLength: 1, description: Two pipelines of a scope never share one. }
        implementation_digest:
          description: A worker runs the pipeline only if it holds the function under this digest.
          type: string
          pattern: "^[0-9a-fA-F]{64}$"
        python_environment: { $ref: "#/components/schemas/PythonEnvironment" }
        input_schema: &columns { type: array, maxItems: 256, items: { $ref: "#/components/schemas/Column" } }
        output_schema: *columns
        key_columns:
          description: Input columns that are neither nullable nor floats.
          type: array
          minItems: 1
          uniqueItems: true
          items: { type: string }
        partitioning_abi: { type: integer, enum: [2] }
        event_time_column: { type: string, description: A timestamp column of the input that is not nullable. }
        output_event_time_column: { type: string, description: The same for the output. }
        late_event_policy: { type: string, enum: [reject] }
        input_changelog: { type: string, enum: [append_only] }
        output_changelog: { type: string, enum: [append_only] }
        value_state_name: { type: string, minLength: 1 }
        state_codec_version: { type: integer, enum: [2] }
        timer_names: { type: array, uniqueItems: true, items: { type: string, minLength: 1 } }
        determinism: { type: string, enum: [undeclared, replay_safe] }
        limits: { $ref: "#/components/schemas/Limits" }
    Column:
      type: object
      additionalProperties: false
      required: [name, nullable, data_type]
      properties:
        name: { type: string }
        nullable: { type: boolean }
        data_type:
          type: object
          additionalProperties: false
          required: [type]
          properties:
            type:
              type: string
              enum: [boolean, int8, int16, int32, int64, float32, float64, utf8, binary, decimal128, timestamp_microsecond_utc]
            precision: { type: integer, minimum: 1, maximum: 38, description: Only for decimal128. }
            scale: { type: integer, description: Only for decimal128. }
    Limits:
      type: object
      additionalProperties: false
      required:
        [max_keys, max_timers, max_state_bytes, max_batch_rows, max_input_rows, max_input_bytes, max_output_rows, max_output_bytes,
         max_timer_callbacks_per_step]
      properties:
        max_keys: &positive { type: integer, format: int64, minimum: 1 }
        max_timers: { $ref: "#/components/schemas/Count" }
        max_state_bytes: *positive
        max_batch_rows: *positive
        max_input_rows: *positive
        max_input_bytes: *positive
        max_output_rows: *positive
        max_output_bytes: *positive
        max_timer_callbacks_per_step: *positive
    PythonEnvironment:
      description: Only with remote_python, and required there for replay_safe.
      type: object
      additionalProperties: false
      required: [version, executable, handler, runtime_sha256, import_roots_sha256]
      properties:
        version: { type: integer, enum: [1] }
        executable: { type: string, description: A relative path in the runtime tree. }
        handler: { type: string, examples: ["monitor:handle"] }
        runtime_sha256: { $ref: "#/components/schemas/SHA256" }
        import_roots_sha256: { type: array, minItems: 1, maxItems: 16, items: { $ref: "#/components/schemas/SHA256" } }
