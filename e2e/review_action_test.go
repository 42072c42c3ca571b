package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/geminiconsult/gemini-consult/internal/forge/githubtest"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func reviewSourceFile(t *testing.T, path string) string {
	data, err := os.ReadFile(filepath.Join(testbed.Root(), path))
	testbed.Must(t, err)
	return string(data)
}

func TestReviewWorkflowPassesActionlint(t *testing.T) {
	t.Parallel()
	actionlint := filepath.Join(testbed.Cache(t), "tools", "actionlint")
	if _, err := os.Stat(actionlint); err != nil {
		install := exec.Command("go", "install", "github.com/rhysd/actionlint/cmd/actionlint@v1.7.12")
		install.Env = append(os.Environ(), "GOBIN="+filepath.Dir(actionlint))
		if out, err := install.CombinedOutput(); err != nil {
			t.Fatalf("installing actionlint: %v\n%s", err, out)
		}
	}
	_, workflow, _ := strings.Cut(reviewSourceFile(t, "docs/pull-requests.md"), "```yaml\n")
	workflow, _, _ = strings.Cut(workflow, "```")
	wantIn(t, workflow, "OWNER/gemini-consult@COMMIT")
	// Only for a local action does actionlint check the metadata and the inputs.
	repo := rt.NewRepo(t).Write("action.yml", reviewSourceFile(t, "action.yml"), ".github/workflows/review.yml",
		workflow,
		".github/workflows/ci.yml", reviewSourceFile(t, ".github/workflows/ci.yml"),
		".github/workflows/release.yml", reviewSourceFile(t, ".github/workflows/release.yml"),
		".github/workflows/local.yml", strings.ReplaceAll(workflow, "OWNER/gemini-consult@COMMIT", "./"))
	lint := exec.Command(actionlint)
	lint.Dir = repo.Dir
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// runAction runs the scripts of the action in dir as a runner would, up to the first that
// fails. The steps that use other actions only restore and save the cache.
func runAction(t *testing.T, w reviewWorkflow, dir string, inputs map[string]string, installEnv ...string,
) (out testbed.Output) {
	t.Helper()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Uses, Run string
				Env       map[string]string
				Dir       string `yaml:"working-directory"`
			}
		}
	}
	testbed.Must(t, yaml.Unmarshal([]byte(reviewSourceFile(t, "action.yml")), &action))
	pairs := []string{"${{ github.action_path }}", dir}
	given := map[string]string{"gemini-api-key": testbed.Key, "github-token": githubtest.Token}
	for name, input := range action.Inputs {
		pairs = append(pairs, "${{ inputs."+name+" }}", cmp.Or(inputs[name], given[name], input.Default))
	}
	expand := strings.NewReplacer(pairs...).Replace

	w.Setenv("GEMINI_API_KEY", "GITHUB_TOKEN")
	for i, entry := range w.Env { // the action must bring its own CLI
		w.Env[i] = strings.Replace(entry, filepath.Dir(testbed.CLI(t))+string(os.PathListSeparator), "", 1)
	}
	laterSteps := w.Write(filepath.Join(w.Temp, "later-steps"), "")
	runner := []string{"RUNNER_TEMP=" + w.Temp, "GITHUB_OUTPUT=" + filepath.Join(w.Temp, "output"),
		"GITHUB_PATH=" + laterSteps, "GITHUB_ENV=" + laterSteps}
	for _, step := range action.Runs.Steps {
		if step.Uses != "" {
			wantIn(t, step.Uses, "actions/cache/") // the setup actions change the user's later steps
			continue
		}
		wantNotIn(t, step.Run, "${{") // an input would become code
		cmd := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
		cmd.Dir, cmd.Env = w.Project, slices.Concat(w.Env, runner)
		if step.Dir != "" {
			cmd.Dir, cmd.Env = expand(step.Dir), slices.Concat(os.Environ(), installEnv, runner)
		}
		for name, value := range step.Env {
			wantNotIn(t, expand(value), "${{")
			cmd.Env = append(cmd.Env, name+"="+expand(value))
		}
		if out = w.Finish(cmd, ""); out.Code != 0 {
			break
		}
	}
	if changes := readFile(t, laterSteps); changes != "" {
		t.Errorf("later steps get %s", changes)
	}
	return out
}

func TestReviewActionFromSource(t *testing.T) {
	t.Parallel()
	w := newReviewWorkflow(t, false, "go.work", "broken", ".npmrc", "")
	w.Say(rt.Answer(reviewBug()))
	// Build as the other tests do, and share their compiled packages.
	build := []string{"CGO_ENABLED=0", "GOFLAGS=-tags=nomsgpack"}
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build = []string{"GOFLAGS=-race"}
	}
	testbed.Binary(t)
	const focus = `--demo $(touch ran) "quoted"`
	inputs := map[string]string{"focus": focus, "fail-on": "high", "sarif-file": "review.sarif", "engine": "cli"}
	reviewEnds(t, runAction(t, w, testbed.Root(), inputs, build...), 3)

	if w.hub.Sync(); len(w.hub.Inline) != 1 || len(w.hub.Comments) != 1 {
		t.Errorf("%d inline comments and %d summaries", len(w.hub.Inline), len(w.hub.Comments))
	}
	wantIn(t, w.Requests()[0].Text(), focus)
	wantIn(t, readFile(t, filepath.Join(w.Project, "review.sarif")), `"startLine": 42`)

	// A push only fills the cache. With that full, a folder with no source will do.
	w.Setenv("GITHUB_EVENT_NAME=push")
	wantIn(t, runAction(t, w, unpackAction(t, w, "main"), nil).Stdout, "filled the cache")
}

// unpackAction lays out the action as a runner does, but with no source to build.
func unpackAction(t *testing.T, w reviewWorkflow, ref string) string {
	dir := filepath.Join(w.Home, "_actions", "owner", "gemini-consult", ref)
	w.Write(filepath.Join(dir, "scripts", "action-install.sh"), reviewSourceFile(t, "scripts/action-install.sh"))
	return dir
}

func TestReviewActionFromARelease(t *testing.T) {
	t.Parallel()
	w := newReviewWorkflow(t, false)
	w.Say(rt.Answer(reviewBug()))
	commit, stem := strings.Repeat("c", 40), "gemini-consult_1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH
	site := filepath.Join(w.Home, "site")
	w.Write(filepath.Join(site, "owner/gemini-consult/info/refs"),
		fmt.Sprintf("%[1]s\trefs/tags/v1\n%[2]s\trefs/tags/v1.2.3\n%[1]s\trefs/tags/v1.2.3^{}\n", commit,
			strings.Repeat("a", 40)))
	release := filepath.Join(site, "owner/gemini-consult/releases/download/v1.2.3")
	checksums := w.Write(filepath.Join(release, "checksums.txt"), strings.Repeat("0", 64)+"  "+stem+".tar.gz\n")
	w.Write(filepath.Join(release, stem, "gemini-consult"), "#!/bin/sh\nexec '"+testbed.Binary(t)+"' \"$@\"\n")
	archive := filepath.Join(release, stem+".tar.gz")
	testbed.Must(t, exec.Command("tar", "-czf", archive, "-C", release, stem).Run())
	server := httptest.NewServer(http.FileServer(http.Dir(site)))
	defer server.Close()
	tools := filepath.Join(w.Temp, "gemini-consult")
	run := func(ref string) testbed.Output {
		testbed.Must(t, os.RemoveAll(tools))
		return runAction(t, w, unpackAction(t, w, ref), map[string]string{"engine": "api", "post": "false"},
			"GITHUB_SERVER_URL="+server.URL, "NO_PROXY=127.0.0.1")
	}

	if out := run(commit); out.Code != 1 || !strings.Contains(out.Stdout, "does not match") || w.Calls() != 0 {
		t.Errorf("a wrong checksum gave %+v", out)
	}
	w.Write(checksums, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(readFile(t, archive))), stem))
	for _, ref := range []string{commit, "v1", "v1.2.3"} {
		out := run(ref)
		reviewEnds(t, out, 0)
		wantIn(t, out.Stdout, "cart.go:42")
	}
	if _, err := os.Stat(filepath.Join(tools, "node_modules")); err == nil {
		t.Error("the CLI was installed for the engine api")
	}
}
