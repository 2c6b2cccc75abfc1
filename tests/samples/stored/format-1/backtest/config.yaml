reviewers:
  team: {kind: command, run: "cat {stage}/review.md", files: [review.md]}
sandbox: false
