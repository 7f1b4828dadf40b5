version: "2"

run:
  timeout: 20m

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - lll
    - makezero
    - misspell
    - nolintlint
    - predeclared
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets:
      - std-error-handling # Close, Flush, os.Remove and printing
    rules:
      - linters: [forbidigo]
        path-except: ^shared/(internal/(wire|store/record|tasks/(rules|fanout|steps|work)|limits/slots|pipelines/machine)|task|process)/
      - linters: [forbidigo]
        path: _test\.go$
      - linters: [staticcheck]
        text: SA1019.*cloud-assembly-api # App.Synth still returns these types.
      - linters: [staticcheck]
        text: SA5008.*embed # A tag option of our JSON library that staticcheck does not know.

  settings:
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: pure packages are given the time
    lll:
      line-length: 140
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration

    # Imports point up the rules below. In lax mode a package may import anything outside this module,
    # and inside it only what its rule allows. Tests may import more.
    depguard:
      rules:
        pure:
          files:
            - "**/shared/internal/{wire/*,store/record,tasks/rules,tasks/fanout,tasks/steps,tasks/work,limits/slots,pipelines/machine}/*.go"
            - "**/shared/{task,process}/*.go"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: os, desc: pure packages do no I/O }
            - { pkg: net$, desc: pure packages do no I/O }
            - { pkg: log, desc: pure packages do no I/O }
            - { pkg: syscall, desc: pure packages do no I/O }
            - { pkg: math/rand, desc: pure packages are given their randomness }
            - { pkg: crypto/rand, desc: pure packages are given their randomness }
        foundations:
          files:
            - "**/shared/internal/{backoff,wire/canon,store/port,server/console}/*.go"
            - "!$test"
          list-mode: lax
          deny: &module
            - { pkg: github.com/errand/errand, desc: imports point up the layers }
        contract-and-client:
          files:
            - "**/shared/{task,process,client}/*.go"
            - "**/shared/internal/wire/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/backoff$
          deny: *module
        store:
          files:
            - "**/shared/internal/store/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/
            - github.com/errand/errand/shared/internal/backoff$
          deny: *module
        tasks:
          files:
            - "**/shared/internal/tasks/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/port$
            - github.com/errand/errand/shared/internal/store/record$
            - github.com/errand/errand/shared/internal/store/durable$
            - github.com/errand/errand/shared/internal/backoff$
            - github.com/errand/errand/shared/internal/tasks/
          deny: *module
        pipelines:
          files:
            - "**/shared/internal/pipelines/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/port$
            - github.com/errand/errand/shared/internal/store/record$
            - github.com/errand/errand/shared/internal/store/durable$
            - github.com/errand/errand/shared/internal/backoff$
            - github.com/errand/errand/shared/internal/pipelines/
          deny: *module
        schedules:
          files:
            - "**/shared/internal/schedules/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/port$
            - github.com/errand/errand/shared/internal/store/record$
            - github.com/errand/errand/shared/internal/store/durable$
            - github.com/errand/errand/shared/internal/backoff$
            - github.com/errand/errand/shared/internal/tasks$
          deny: *module
        executor:
          files:
            - "**/shared/internal/executor/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/port$
            - github.com/errand/errand/shared/internal/store/record$
            - github.com/errand/errand/shared/internal/store/durable$
            - github.com/errand/errand/shared/internal/backoff$
            - github.com/errand/errand/shared/internal/tasks
            - github.com/errand/errand/shared/internal/pipelines
            - github.com/errand/errand/shared/internal/limits
            - github.com/errand/errand/shared/internal/schedules
            - github.com/errand/errand/shared/internal/executor
          deny: *module
        limits:
          files:
            - "**/shared/internal/limits/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/port$
            - github.com/errand/errand/shared/internal/store/record$
            - github.com/errand/errand/shared/internal/store/durable$
            - github.com/errand/errand/shared/internal/backoff$
            - github.com/errand/errand/shared/internal/tasks
            - github.com/errand/errand/shared/internal/limits/
          deny: *module
        stats:
          files:
            - "**/shared/internal/stats/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/port$
            - github.com/errand/errand/shared/internal/store/record$
            - github.com/errand/errand/shared/internal/store/durable$
            - github.com/errand/errand/shared/internal/backoff$
            - github.com/errand/errand/shared/internal/tasks
            - github.com/errand/errand/shared/internal/pipelines
            - github.com/errand/errand/shared/internal/executor$
            - github.com/errand/errand/shared/internal/stats/
          deny: *module
        hooks:
          files:
            - "**/shared/internal/hooks/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/port$
            - github.com/errand/errand/shared/internal/store/record$
            - github.com/errand/errand/shared/internal/store/durable$
            - github.com/errand/errand/shared/internal/backoff$
            - github.com/errand/errand/shared/internal/tasks
            - github.com/errand/errand/shared/internal/pipelines
            - github.com/errand/errand/shared/internal/executor$
            - github.com/errand/errand/shared/internal/hooks$
          deny: *module
        server:
          files:
            - "**/shared/internal/server/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/port$
            - github.com/errand/errand/shared/internal/store/record$
            - github.com/errand/errand/shared/internal/store/durable$
            - github.com/errand/errand/shared/internal/backoff$
            - github.com/errand/errand/shared/internal/tasks
            - github.com/errand/errand/shared/internal/pipelines
            - github.com/errand/errand/shared/internal/limits
            - github.com/errand/errand/shared/internal/schedules
            - github.com/errand/errand/shared/internal/server/
            - github.com/errand/errand/shared/internal/stats
            - github.com/errand/errand/shared/internal/hooks$
          deny: *module
        app:
          files:
            - "**/shared/internal/app/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/wire/
            - github.com/errand/errand/shared/internal/store/port$
            - github.com/errand/errand/shared/internal/store/record$
            - github.com/errand/errand/shared/internal/store/durable$
            - github.com/errand/errand/shared/internal/backoff$
            - github.com/errand/errand/shared/internal/tasks
            - github.com/errand/errand/shared/internal/pipelines
            - github.com/errand/errand/shared/internal/limits
            - github.com/errand/errand/shared/internal/schedules
            - github.com/errand/errand/shared/internal/executor
            - github.com/errand/errand/shared/internal/server/
            - github.com/errand/errand/shared/internal/app
            - github.com/errand/errand/shared/internal/stats
            - github.com/errand/errand/shared/internal/hooks$
          deny: *module
        examples:
          files:
            - "**/shared/examples/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/worker$
          deny: *module
        aws:
          files:
            - "**/{shared,scripts}/**"
            - "!**/shared/internal/{store/aws,testing}/**"
            - "!**/shared/{service,worker}/**"
            - "!**/scripts/{bench,quota}/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/aws, desc: only internal/store/aws and the Lambda wiring know AWS }
        embedded:
          files:
            - $all
            - "!**/shared/{local,errandtest}/*.go"
            - "!**/shared/internal/store/pebble/*.go"
            - "!**/scripts/{errand,bench}/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/errand/errand/shared/internal/store/pebble, desc: embedded storage is never linked into a Lambda binary }
            - { pkg: github.com/errand/errand/shared/local, desc: embedded storage is never linked into a Lambda binary }
            - { pkg: github.com/errand/errand/shared/errandtest, desc: it is for tests }
            - { pkg: github.com/cockroachdb/pebble, desc: only internal/store/pebble knows Pebble }
