#!/bin/sh
# Makes the files in this folder with the second release, through its own test bed.
# It needs a clone that holds that commit.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
git -C "$here/../../.." archive b39842c | tar -x -C "$tree"
cp "$here/make_test.go" "$tree/e2e/"
cd "$tree"
FIXTURES=$here go test -count=1 -run TestMakeFixtures ./e2e
