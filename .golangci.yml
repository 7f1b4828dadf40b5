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
        path-except: ^shared/(internal/(canon|field|identity|request|row|rules|step)|task|process)/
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
            - "**/shared/internal/{canon,field,identity,request,row,rules,step}/*.go"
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
            - "**/shared/internal/{canon,port,console}/*.go"
            - "!$test"
          list-mode: lax
          deny: &module
            - { pkg: github.com/errand/errand, desc: imports point up the layers }
        field:
          files:
            - "**/shared/internal/field/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/internal/canon$
          deny: *module
        contract-and-client:
          files:
            - "**/shared/{task,process,client}/*.go"
            - "**/shared/internal/{identity,request,row,python}/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/canon$
            - github.com/errand/errand/shared/internal/field$
            - github.com/errand/errand/shared/internal/identity$
            - github.com/errand/errand/shared/internal/request$
            - github.com/errand/errand/shared/internal/row$
          deny: *module
        rules:
          files:
            - "**/shared/internal/{rules,step}/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/canon$
            - github.com/errand/errand/shared/internal/field$
            - github.com/errand/errand/shared/internal/identity$
            - github.com/errand/errand/shared/internal/request$
            - github.com/errand/errand/shared/internal/row$
          deny: *module
        adapters:
          files:
            - "**/shared/internal/{broker,memory,embedded}/*.go"
            - "**/shared/internal/port/porttest/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/internal/port$
            - github.com/errand/errand/shared/internal/broker$
          deny: *module
        cloud:
          files:
            - "**/shared/internal/cloud/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/internal/port$
            - github.com/errand/errand/shared/internal/durable$
            - github.com/errand/errand/shared/internal/cloud$
          deny: *module
        durable:
          files:
            - "**/shared/internal/durable/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/internal/port$
          deny: *module
        engine:
          files:
            - "**/shared/internal/{engine,pipeline,access}/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/canon$
            - github.com/errand/errand/shared/internal/field$
            - github.com/errand/errand/shared/internal/identity$
            - github.com/errand/errand/shared/internal/request$
            - github.com/errand/errand/shared/internal/row$
            - github.com/errand/errand/shared/internal/port$
            - github.com/errand/errand/shared/internal/rules$
            - github.com/errand/errand/shared/internal/step$
            - github.com/errand/errand/shared/internal/durable$
          deny: *module
        api-and-attempt:
          files:
            - "**/shared/internal/{api,attempt}/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/task$
            - github.com/errand/errand/shared/process$
            - github.com/errand/errand/shared/internal/canon$
            - github.com/errand/errand/shared/internal/field$
            - github.com/errand/errand/shared/internal/identity$
            - github.com/errand/errand/shared/internal/request$
            - github.com/errand/errand/shared/internal/row$
            - github.com/errand/errand/shared/internal/port$
            - github.com/errand/errand/shared/internal/rules$
            - github.com/errand/errand/shared/internal/step$
            - github.com/errand/errand/shared/internal/durable$
            - github.com/errand/errand/shared/internal/engine$
            - github.com/errand/errand/shared/internal/pipeline$
            - github.com/errand/errand/shared/internal/access$
            - github.com/errand/errand/shared/internal/console$
          deny: *module
        host:
          files:
            - "**/shared/internal/host/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/errand/errand/shared/internal/durable$
            - github.com/errand/errand/shared/internal/engine$
            - github.com/errand/errand/shared/internal/pipeline$
            - github.com/errand/errand/shared/internal/access$
            - github.com/errand/errand/shared/internal/api$
            - github.com/errand/errand/shared/internal/attempt$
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
            - "!**/shared/internal/{cloud,mototest}/**"
            - "!**/shared/{service,worker}/**"
            - "!**/scripts/bench/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/aws, desc: only internal/cloud and the Lambda wiring know AWS }
        embedded:
          files:
            - $all
            - "!**/shared/{local,errandtest}/*.go"
            - "!**/shared/internal/embedded/*.go"
            - "!**/scripts/{errand,bench}/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/errand/errand/shared/internal/embedded, desc: embedded storage is never linked into a Lambda binary }
            - { pkg: github.com/errand/errand/shared/local, desc: embedded storage is never linked into a Lambda binary }
            - { pkg: github.com/errand/errand/shared/errandtest, desc: it is for tests }
            - { pkg: github.com/cockroachdb/pebble, desc: only internal/embedded knows Pebble }
