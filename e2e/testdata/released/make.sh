#!/bin/sh
# Makes the files in this folder with the first release, through its own test bed
# and the real Gemini CLI. It needs a clone that holds that commit.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
git -C "$here/../../.." archive 6f23c5c | tar -x -C "$tree"
cp "$here/make_test.go" "$tree/"
cd "$tree"
FIXTURES=$here go test -count=1 -run TestMakeFixtures .
