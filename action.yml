name: Gemini review
description: Have Gemini review a pull request, and post its findings as comments on the diff.
branding:
  icon: eye
  color: blue

inputs:
  gemini-api-key:
    description: A Gemini API key. Without one, a fork's run is skipped and any other fails.
    default: ""
  github-token:
    description: A token with contents read and pull-requests write. Gemini never sees it.
    default: ${{ github.token }}
  github-login:
    description: The account behind github-token, if that is your own app's token, such as my-app[bot].
    default: ""
  pr:
    description: The pull request's number, if the event has none.
    default: ""
  post:
    description: Whether to post the review. It is always in the step's log.
    default: "true"
  fail-on:
    description: Fail if a finding is this bad or worse (critical, high, medium or low).
    default: ""
  model:
    description: The Gemini model, such as pro or flash.
    default: ""
  engine:
    description: cli, api or auto. With api, Node.js and the Gemini CLI are not needed. By default, GEMINI_ENGINE.
    default: ""
  focus:
    description: What the review should look at most.
    default: ""
  sarif-file:
    description: Write the review to this file as SARIF, in place of the step's log.
    default: ""

# Nothing is built or installed in the workspace: a pull request's go.work or
# .npmrc would be obeyed there. Only the last step is given the secrets.
runs:
  using: composite
  steps:
    - name: Identify this version
      id: source
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        INPUT_ENGINE: ${{ inputs.engine }}
      run: |
        hash=$(find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 cat | git hash-object --stdin)
        [ "${INPUT_ENGINE:-$GEMINI_ENGINE}" != api ] || hash=api-$hash
        echo "hash=$hash" >> "$GITHUB_OUTPUT"

    - uses: actions/cache/restore@v5
      id: cache
      with:
        path: ${{ runner.temp }}/gemini-consult
        key: gemini-consult-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}

    - name: Install what the cache lacks
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        INPUT_ENGINE: ${{ inputs.engine }}
      run: bash scripts/action-install.sh "$RUNNER_TEMP/gemini-consult" "${INPUT_ENGINE:-$GEMINI_ENGINE}"

    # Now, since nothing is saved after a review that fails the job.
    - uses: actions/cache/save@v5
      if: steps.cache.outputs.cache-hit != 'true'
      with:
        path: ${{ runner.temp }}/gemini-consult
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - name: Review
      shell: bash
      env:
        GEMINI_API_KEY: ${{ inputs.gemini-api-key }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        GEMINI_REVIEW_LOGIN: ${{ inputs.github-login }}
        INPUT_PR: ${{ inputs.pr }}
        INPUT_POST: ${{ inputs.post }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_ENGINE: ${{ inputs.engine }}
        INPUT_FOCUS: ${{ inputs.focus }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        if [ "$GITHUB_EVENT_NAME" = push ] && [ -z "$INPUT_PR" ]; then
          echo "A push has no pull request to review. This run only filled the cache that pull requests start from."
          exit 0
        fi
        tools="$RUNNER_TEMP/gemini-consult"
        args=(--pr="${INPUT_PR:-0}" --post="$INPUT_POST" ${INPUT_FAIL_ON:+"--fail-on=$INPUT_FAIL_ON"})
        args+=(--model="$INPUT_MODEL" --focus="$INPUT_FOCUS")
        node=$(cat "$tools/node-folder")
        export PATH="$tools/node_modules/.bin:${node:+$node:}$PATH" GEMINI_ENGINE="${INPUT_ENGINE:-$GEMINI_ENGINE}"
        if [ -z "$INPUT_SARIF_FILE" ]; then
          exec "$tools/gemini-consult" review "${args[@]}"
        fi
        rm -f -- "$INPUT_SARIF_FILE" # a pull request may have put a link there
        exec "$tools/gemini-consult" review "${args[@]}" --format=sarif > "$INPUT_SARIF_FILE"
