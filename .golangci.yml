version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocognit, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    gocognit:
      # Each branch or loop counts 1, and 1 more for each level of nesting around it.
      min-complexity: 20
    lll: # `make lint` turns it on for the lines that are newer than LINES_SINCE
      line-length: 140
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test is a list of cases or actions in closures, which all count as nesting.
      - path: _test\.go
        linters: [gocognit]
      # These methods implement fsm.Command, which unparam cannot see through the generic table.
      - path: ^fsm/
        text: \.apply - result 0 \(error\) is always nil
        linters: [unparam]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
