#!/usr/bin/env bash
# Writes what a release archive holds beyond the tree into the folder given: shell
# completions, and the licences of everything that is linked into the binary.
set -euo pipefail
out=${1:?usage: archive-extras.sh FOLDER}
export CGO_ENABLED=0

mkdir -p "$out/completions"
completion() { go run -trimpath -tags nomsgpack . completion "$1" >"$out/completions/$2"; }
completion bash gemini-consult.bash
completion zsh _gemini-consult
completion fish gemini-consult.fish
completion powershell gemini-consult.ps1

modules() {
  echo "go $(go env GOROOT)"
  for system in linux darwin windows; do
    GOOS=$system go list -deps -tags nomsgpack -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' .
  done | sort -u
}

echo "These are linked in unchanged. For the source of one, run: go mod download MODULE@VERSION" >"$out/THIRD_PARTY_LICENSES"
modules | while read -r module dir; do
  printf '\n======== %s\n\n' "$module"
  find -H "$dir" -maxdepth 1 -type f \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) ! -name '*.go' \
    -exec cat {} + | grep '' || { echo "error: $module has no licence file in $dir" >&2 && exit 1; }
done >>"$out/THIRD_PARTY_LICENSES"
