version: "2"
run:
  allow-parallel-runners: true
  build-tags: [conformance, release, servers]
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
