name: Backtest gate
description: Fail when a change made your AI code reviewer worse at your own historical bugs.
branding: {icon: rewind, color: blue}

inputs:
  base:
    description: The git ref whose reviewer is the baseline.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before || (github.event.schedule && 'HEAD') || '' }}
  baseline:
    description: A run's id or record, to use in place of `base`.
    default: ""
  directory:
    description: The folder that holds backtest/.
    default: .
  reviewer:
    description: The reviewer's name; by default the config's first.
    default: ""
  trials:
    description: Reviews of each case; by default one, and more where they could change the verdict.
    default: ""
  margin:
    description: Pass only if recall is shown to be no more than this many points worse.
    default: ""
  jobs:
    description: Reviews and judge calls at once; by default 8.
    default: ""
  max-cost:
    description: Start no paid call once this many dollars are spent.
    default: ""
  extras:
    description: Optional parts to install, such as `anthropic,openai`.
    default: ""

outputs:
  verdict:
    description: STABLE, UNSTABLE, BASELINE_UNAVAILABLE or INCOMPLETE. Empty after bad input.
    value: ${{ steps.gate.outputs.verdict }}
  junit:
    description: The path of the JUnit XML.
    value: ${{ steps.gate.outputs.junit }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
        DIRECTORY: ${{ inputs.directory }}
        REVIEWER: ${{ inputs.reviewer }}
      run: |
        # In a container job, Python is not at the path where it looks for its own library.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$RUNNER_TEMP/backtest"
        "$RUNNER_TEMP/backtest/bin/pip" install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
        cd -- "$DIRECTORY"
        mkdir -p reviews
        echo "store=$PWD/reviews" >> "$GITHUB_OUTPUT"
        echo "key=backtest-$(echo "$DIRECTORY $REVIEWER" | cksum | cut -d ' ' -f 1)" >> "$GITHUB_OUTPUT"

    # Only a runner that GitHub throws away after the job is changed.
    - id: sandbox
      shell: bash
      run: |
        works() { bwrap --dev-bind / / --proc /proc --unshare-pid true 2> /dev/null; }
        if ! works && [ "$RUNNER_ENVIRONMENT $RUNNER_OS" = "github-hosted Linux" ]; then
          # Ubuntu 24.04 lets a program make a user namespace only if AppArmor names it.
          profile='abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }'
          sudo -n apt-get update -qq && sudo -n apt-get install -qq -y bubblewrap &&
            { works || sudo -n apparmor_parser --replace <<< "$profile"; } || true
        fi
        works || echo "::warning::bubblewrap does not work here, so reviews run with no sandbox," \
          "and a reviewer that searched the disk could find the answers."

    # A cache cannot be changed, so each run saves a new one and starts from the newest.
    - uses: actions/cache/restore@v4
      with:
        path: ${{ steps.install.outputs.store }}
        key: ${{ steps.install.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.install.outputs.key }}-

    - id: gate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        BASE: ${{ inputs.base }}
        BASELINE: ${{ inputs.baseline }}
        DIRECTORY: ${{ inputs.directory }}
        REVIEWER: ${{ inputs.reviewer }}
        TRIALS: ${{ inputs.trials }}
        MARGIN: ${{ inputs.margin }}
        JOBS: ${{ inputs.jobs }}
        MAX_COST: ${{ inputs.max-cost }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        out=$(mktemp -d "$RUNNER_TEMP/gate.XXXXXX")
        options=("--junit=$out/junit.xml" "--summary=$GITHUB_STEP_SUMMARY")
        if [ -n "$BASELINE" ]; then
          options+=("--baseline=$BASELINE")
        elif [ -n "$BASE" ]; then
          options+=("--base=$BASE")
        else
          echo "::error::This event has no base commit. Set the input 'base' or 'baseline'."
          exit 2
        fi
        options+=(${REVIEWER:+"--reviewer=$REVIEWER"} ${TRIALS:+"--trials=$TRIALS"})
        options+=(${JOBS:+"--jobs=$JOBS"} ${MAX_COST:+"--max-cost=$MAX_COST"} ${MARGIN:+"--margin=$MARGIN"})

        # The runner must not take a case's title or a reviewer's error for a workflow command.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        code=0
        "$RUNNER_TEMP/backtest/bin/backtest" -C "$DIRECTORY" gate "${options[@]}" | tee "$out/log" || code=$?
        echo "::$token::"

        echo "verdict=$(sed -n '$s/^Verdict *\([A-Z_]*\).*/\1/p' "$out/log")" >> "$GITHUB_OUTPUT"
        if [ -f "$out/junit.xml" ]; then
          echo "junit=$out/junit.xml" >> "$GITHUB_OUTPUT"
        else
          echo "The backtest gate could not run (exit $code). See the log." >> "$GITHUB_STEP_SUMMARY"
        fi
        exit "$code"

    # A failed or cancelled gate has paid for its reviews too.
    - if: ${{ always() && steps.install.outcome == 'success' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.install.outputs.store }}
        key: ${{ steps.install.outputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}
