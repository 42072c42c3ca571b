#!/usr/bin/env bash
# Runs gemini-consult with the arguments given, from any folder. First, only when
# needed, it builds the program and installs the pinned Gemini CLI in the user's cache.
#
#   start-gemini-mcp.sh                          MCP over stdio
#   start-gemini-mcp.sh --port 8006              HTTP
#   start-gemini-mcp.sh ask --demo "A question"  or any other command
#
# Written for bash 3.2, which macOS ships.
set -euo pipefail

say() { printf '%s\n' "$@" >&2; }

# Prints the real path of a file. Older macOS has no `readlink -f`.
resolve() {
  local path=$1 target
  [[ $path == /* ]] || path=$PWD/$path
  while [[ -L $path ]]; do
    target=$(readlink "$path")
    [[ $target == /* ]] || target=${path%/*}/$target
    path=$target
  done
  cd -P "${path%/*}/" && printf '%s/%s\n' "$PWD" "${path##*/}"
}

# A folder counts as a source too, since deleting a file changes only its folder.
stale() {
  [[ ! -x $binary ]] && return
  [[ -n $(cd "$root" && find ./*.go go.* ./*/ \
    \( -name docs -o -name dist -o -name testdata -o -name node_modules -o -name '*_test.go' \) -prune \
    -o -newer "$binary" -print -quit 2>/dev/null) ]]
}

# Both steps work in a scratch folder and end with a rename, so that two starts at
# once, or one that is killed, leave nothing half made.
build() (
  PATH=$PATH:/usr/local/go/bin:/opt/homebrew/bin:/usr/local/bin
  if ! command -v go >/dev/null; then
    say "error: gemini-consult has to be built, and Go is not on PATH" "hint: install Go from https://go.dev/dl"
    exit 1
  fi
  say "gemini-consult: building"
  mkdir -p "${binary%/*}"
  scratch=$(mktemp -d "${binary%/*}/.build.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  echo '*' >"$scratch/.gitignore" # or Go would mark the version as dirty
  cd "$root"
  # Go fails when git refuses the checkout, as it does with another user's.
  vcs=auto
  git rev-parse HEAD >/dev/null 2>&1 || vcs=false
  CGO_ENABLED=0 GOWORK=off GOOS='' GOARCH='' go build -buildvcs=$vcs -tags nomsgpack -o "$scratch/program" .
  # A source that was saved during the build must still look newer.
  touch -r "$scratch/.gitignore" "$scratch/program"
  mv -f "$scratch/program" "$binary"
)

install_cli() (
  command -v npm >/dev/null || exit 0 # the program looks further, and says what is missing
  say "gemini-consult: installing Gemini CLI $pinned in $clis"
  mkdir -p "$clis" && scratch=$(mktemp -d "$clis/.install.XXXXXX") || exit
  trap 'rm -rf "$scratch"' EXIT
  # Away from the project, whose .npmrc could name another registry.
  mkdir "$scratch/$pinned" && cd "$scratch/$pinned" || exit
  npm install --prefix "$PWD" --ignore-scripts --no-audit --no-fund --loglevel=error \
    --fetch-retries=1 --fetch-retry-mintimeout=1000 "@google/gemini-cli@$pinned" || exit
  if [[ -d $clis/$pinned && ! -x $cached_cli ]]; then mv "$clis/$pinned" "$scratch/damaged"; fi
  mv "$scratch/$pinned" "$clis/" 2>/dev/null || [[ -x $cached_cli ]]
)

# The variable outranks the user's file, as it does in the program.
chose_api() {
  [[ ${GEMINI_ENGINE:-} == api ]] ||
    { [[ -z ${GEMINI_ENGINE:-} ]] && grep -Eqs '^[^/]*"engine"[[:space:]]*:[[:space:]]*"api"' "$settings/gemini-config.json"; }
}

# A CLI of the user's own will do unless it is known to be older than the pinned one.
needs_cli() {
  [[ ! -x $cached_cli && ${GEMINI_CLI_COMMAND:-gemini} == gemini ]] || return 1
  local found version
  found=$(command -v gemini) && [[ $found == /* ]] || return 0
  found=$(resolve "$found")
  version=$(sed -n 's/.*"version": *"\([0-9.]*\).*/\1/p' "${found%/*}/../package.json" 2>/dev/null) || return 1
  [[ -n $version && $(printf '%s\n' "$version" "$pinned" | sort -t. -k1,1n -k2,2n -k3,3n | sed 1q) != "$pinned" ]]
}

root=$(resolve "${BASH_SOURCE[0]}")
root=${root%/*}
case $OSTYPE in
  darwin*) cache=~/Library/Caches/gemini-consult settings=~/Library/Application\ Support/gemini-consult ;;
  *) cache=${XDG_CACHE_HOME:-~/.cache}/gemini-consult settings=${XDG_CONFIG_HOME:-~/.config}/gemini-consult ;;
esac
binary=$root/gemini-consult
[[ -w $root ]] || binary=$cache/bin$root/gemini-consult
pinned=$(<"$root/internal/engine/geminicli/pinned-version.txt")
clis=$cache/cli
cached_cli=$clis/$pinned/node_modules/.bin/gemini

# Standard input and output belong to the MCP client.
{
  if stale; then build; fi
  if needs_cli && ! chose_api; then install_cli || say "gemini-consult: the Gemini CLI could not be installed; going on without it"; fi
} </dev/null >&2

exec "$binary" "$@"
