#!/usr/bin/env bash
# Puts what the GitHub action needs in the folder $1, unless a cache already has: the
# program and, unless the engine $2 is "api", the Gemini CLI. Run it in the action's folder.
#
# It uses the runner's own Go and Node.js. setup-go and setup-node would change PATH,
# GOTOOLCHAIN and the problem matchers for the rest of the user's job.
set -euo pipefail
tools=$1 engine=$2
mkdir -p "$tools"

# The runner unpacks an action in _actions/OWNER/NAME/REF.
repository='' ref=''
if [[ $PWD =~ /_actions/([^/]+/[^/]+)/(.+)$ ]]; then
  repository=${GITHUB_SERVER_URL:-https://github.com}/${BASH_REMATCH[1]} ref=${BASH_REMATCH[2]}
fi

# Prints the version, such as 1.2.3, that is tagged on the commit that ref names.
released_version() {
  GIT_TERMINAL_PROMPT=0 git ls-remote "$repository" 'refs/heads/*' 'refs/tags/*' 2>/dev/null | awk -v ref="$ref" '
    { sub(/^refs\/(heads|tags)\//, "", $2); sub(/\^\{\}$/, "", $2); commit[$2] = $1 }
    END {
      if (ref ~ /^v[0-9]+\.[0-9]+\.[0-9]+/) { print substr(ref, 2); exit }
      wanted = (ref in commit) ? commit[ref] : ref
      for (name in commit) if (commit[name] == wanted && name ~ /^v[0-9]+\.[0-9]+\.[0-9]+$/) { print substr(name, 2); exit }
    }'
}

# Leaves the program out if there is no release of this commit for this system.
download() {
  local version system arch stem sum
  version=$(released_version) && [[ -n $version ]] || return 0
  system=$(uname -s | tr '[:upper:]' '[:lower:]')
  arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  stem=gemini-consult_${version}_${system}_$arch
  scratch=$(mktemp -d "$tools.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  for file in "$stem.tar.gz" checksums.txt; do
    curl -fsSL --retry 2 -o "$scratch/$file" "$repository/releases/download/v$version/$file" || return 0
  done
  sum=$( (sha256sum || shasum -a 256) <"$scratch/$stem.tar.gz" 2>/dev/null)
  if ! grep -qxF "${sum%% *}  $stem.tar.gz" "$scratch/checksums.txt"; then
    echo "::error::$stem.tar.gz does not match the release's checksums.txt"
    exit 1
  fi
  tar -xzf "$scratch/$stem.tar.gz" -C "$tools" --strip-components=1 "$stem/gemini-consult"
}

# Prints the folder of the first program $1, on PATH or in the runner's tool cache, for which the other arguments succeed.
find_tool() {
  local program
  for program in "$(command -v "$1")" "${RUNNER_TOOL_CACHE:-/opt/hostedtoolcache}/$1"/*/*/bin/"$1"; do
    if [[ -x $program ]] && "$program" "${@:2}" >/dev/null 2>&1; then
      dirname "$program"
      return
    fi
  done
  return 1
}

build() {
  local go
  export GOTOOLCHAIN=auto GOWORK=off GOOS='' GOARCH=''
  if ! go=$(find_tool go list -m); then
    echo "::error::This commit of gemini-consult has no release for this runner, and there is no Go to build it. Use a release's tag, or run actions/setup-go first."
    exit 1
  fi
  "$go/go" build -buildvcs=false -o "$tools/" .
}

[[ -x $tools/gemini-consult || -z $repository ]] || download
[[ -x $tools/gemini-consult ]] || build

: >"$tools/node-folder"
[[ $engine != api ]] || exit 0
if ! node=$(find_tool node -e 'process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)'); then
  echo "::notice::The Gemini CLI needs Node.js 20 or newer, which this runner lacks. With the engine auto, the API is called directly."
  rm -rf "$tools/node_modules"
  exit 0
fi
echo "$node" >"$tools/node-folder"
if [[ ! -e $tools/node_modules/.bin/gemini ]]; then
  version=$(tr -d '[:space:]' <internal/engine/geminicli/pinned-version.txt)
  cd "$tools"
  PATH=$node:$PATH npm install --prefix . --ignore-scripts --omit=optional --no-audit --no-fund "@google/gemini-cli@$version"
fi
