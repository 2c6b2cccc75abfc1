reviewers:
  ruff: {kind: ruff}
