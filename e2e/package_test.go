//go:build release

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	modulePath     = "github.com/geminiconsult/gemini-consult"
	releaseVersion = "1.999.0"
)

// buildTool runs a program with the developer's own environment, whose caches it needs, and env on top.
func buildTool(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// taggedClone returns a repository that holds the last commit, tagged as a release.
func taggedClone(t *testing.T) string {
	clone := t.TempDir()
	buildTool(t, clone, nil, "git", "clone", "--no-tags", testbed.Root(), ".")
	buildTool(t, clone, nil, "git", "tag", "--no-sign", "v"+releaseVersion)
	buildTool(t, clone, nil, "git", "remote", "set-url", "origin", "https://"+modulePath)
	return clone
}

func TestPackagedArchive(t *testing.T) {
	clone, unpacked := taggedClone(t), t.TempDir()
	buildTool(t, clone, []string{"GORELEASER_CURRENT_TAG=v" + releaseVersion}, "goreleaser", "release",
		"--skip=publish", "--timeout=1h")
	read := func(path ...string) []byte {
		data, err := os.ReadFile(filepath.Join(path...))
		testbed.Must(t, err)
		return data
	}
	dist := filepath.Join(clone, "dist", "release")
	const stem = "gemini-consult_" + releaseVersion + "_"
	for system, format := range map[string]string{"linux": ".tar.gz", "darwin": ".tar.gz", "windows": ".zip"} {
		for _, arch := range []string{"amd64", "arm64"} {
			archive := stem + system + "_" + arch + format
			wantIn(t, string(read(dist, "checksums.txt")),
				fmt.Sprintf("%x  %s", sha256.Sum256(read(dist, archive)), archive))
		}
	}

	native := stem + runtime.GOOS + "_" + runtime.GOARCH
	buildTool(t, unpacked, nil, "tar", "-xzf", filepath.Join(dist, native+".tar.gz"))
	testbed.Must(t, os.RemoveAll(clone))
	for file, content := range map[string]string{
		"LICENSE":                         "Permission is hereby granted",
		"THIRD_PARTY_LICENSES":            "github.com/mark3labs/mcp-go@",
		"README.md":                       "gemini-consult",
		"docs/install.md":                 "# Installing",
		"completions/gemini-consult.bash": "bash completion",
		"completions/_gemini-consult":     "#compdef gemini-consult",
		"completions/gemini-consult.fish": "fish completion",
		"completions/gemini-consult.ps1":  "powershell completion",
	} {
		wantIn(t, string(read(unpacked, native, file)), content)
	}
	wantWorkingRelease(t, filepath.Join(unpacked, native, "gemini-consult"))
}

// TestPackagedModule runs `go install MODULE@latest` with no network. Git fetches the module
// from a clone, and the dependencies pass from the real module cache to a scratch one.
func TestPackagedModule(t *testing.T) {
	clone, bin := taggedClone(t), t.TempDir()
	buildTool(t, clone, nil, "go", "mod", "download")
	buildTool(t, bin, []string{
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
		"GOPRIVATE=" + modulePath, "GONOPROXY=" + modulePath, "GOSUMDB=off",
		"GOPROXY=file://" + buildTool(t, bin, nil, "go", "env", "GOMODCACHE") + "/cache/download",
		"GOMODCACHE=" + t.TempDir(), "GOBIN=" + bin, "CGO_ENABLED=0",
		"GOFLAGS=-modcacherw -trimpath", // the second lets the build cache serve another module cache
	}, "go", "install", modulePath+"@latest")
	testbed.Must(t, os.RemoveAll(clone))
	wantWorkingRelease(t, filepath.Join(bin, "gemini-consult"))
}

// wantWorkingRelease takes a new user's first steps with binary, through the real Gemini CLI and Claude Code.
func wantWorkingRelease(t *testing.T, binary string) {
	b := dissentingBed(t)
	b.Git("init")
	run := func(args ...string) string { return finishProgram(b, b.Project, "", binary, args...) }

	wantIn(t, run("--version"), "gemini-consult version v"+releaseVersion+"\n")
	wantIn(t, run("ask", "--demo", "Does it run?"), "scripted")
	wantIn(t, run("ask", "Is the implicit flow safe?"), geminiDissent)
	wantIn(t, run("install"), binary)
	wantIn(t, run("doctor"), "a shell command was refused", "the server and the hooks are set up")
	_, requests := claudeSession(t, b, claudeQuestion, nil, claudeTurn{text: claudeHedge},
		claudeTurn{text: "Use PKCE."})
	wantIn(t, requests[1], geminiDissent)
}
