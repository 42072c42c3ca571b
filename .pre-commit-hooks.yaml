- id: gemini-consult
  name: Gemini review
  description: Review the staged changes, and block the commit for a finding of high severity or worse.
  language: golang
  # Only exit code 3 blocks, so that you can commit while offline or while consultations are off.
  entry: sh -c 'gemini-consult review --staged --quiet --fail-on high "$@" || [ $? -ne 3 ]' gemini-consult
  pass_filenames: false
  always_run: true
  # Show the verdict, so that a review that could not run is not taken for a clean one.
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
