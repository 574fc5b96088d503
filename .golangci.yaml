version: "2"
run:
  build-tags: [real]
linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [cancelled]
    depguard:
      rules:
        matrix-is-pure:
          files: ["**/matrix/**", "**/results/table/**", "!$test"]
          deny:
            - pkg: github.com/gpumatrix/gpumatrix/internal
            - pkg: github.com/gpumatrix/gpumatrix/worker
            - pkg: github.com/gpumatrix/gpumatrix/scheduler
            - pkg: github.com/nats-io
            - pkg: go.etcd.io/bbolt
        workers-know-no-store:
          files: ["**/worker/**"]
          deny:
            - pkg: github.com/gpumatrix/gpumatrix/scheduler
            - pkg: github.com/gpumatrix/gpumatrix/results
        stand-ins-are-for-tests:
          files: ["!$test"]
          deny:
            - pkg: github.com/gpumatrix/gpumatrix/internal/testbed
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/gpumatrix/gpumatrix]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
