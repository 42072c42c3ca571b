package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/geminiconsult/gemini-consult/internal/github/githubtest"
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
	_, workflow, _ := strings.Cut(reviewSourceFile(t, "docs/review.md"), "```yaml\n")
	workflow, _, _ = strings.Cut(workflow, "```")
	wantIn(t, workflow, "OWNER/gemini-consult@COMMIT")
	// Only for a local action does actionlint check the metadata and the inputs.
	repo := rt.NewRepo(t).Write("action.yml", reviewSourceFile(t, "action.yml"), ".github/workflows/review.yml", workflow,
		".github/workflows/local.yml", strings.ReplaceAll(workflow, "OWNER/gemini-consult@COMMIT", "./"))
	lint := exec.Command(actionlint)
	lint.Dir = repo.Dir
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// TestReviewAction runs the action's scripts as a runner with a cold cache would.
// The steps that use other actions only provide Go and Node, which are here.
func TestReviewAction(t *testing.T) {
	t.Parallel()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Name, Run string
				Env       map[string]string
				Dir       string `yaml:"working-directory"`
			}
		}
	}
	testbed.Must(t, yaml.Unmarshal([]byte(reviewSourceFile(t, "action.yml")), &action))
	w := newReviewWorkflow(t, false, "go.work", "broken", ".npmrc", "")
	w.Say(rt.Answer(reviewBug()))
	const focus = `--demo $(touch ran) "quoted"`
	contexts := map[string]string{
		"github.action_path": testbed.Root(), "github.token": githubtest.Token,
		"inputs.gemini-api-key": testbed.Key, "inputs.focus": focus, "inputs.fail-on": "high", "inputs.sarif-file": "review.sarif",
	}
	expression := regexp.MustCompile(`\$\{\{ (\S+) \}\}`)
	var expand func(string) string
	expand = func(text string) string {
		return expression.ReplaceAllStringFunc(text, func(match string) string {
			name := expression.FindStringSubmatch(match)[1]
			value, given := contexts[name]
			input, declared := action.Inputs[strings.TrimPrefix(name, "inputs.")]
			if !given && !declared {
				t.Fatalf("%s is not defined", name)
			} else if !given {
				return expand(input.Default)
			}
			return value
		})
	}

	// Build as the other tests do, and share their compiled packages.
	build := append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-tags=nomsgpack")
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build = append(os.Environ(), "GOFLAGS=-race")
	}
	testbed.Binary(t)
	w.Setenv("GEMINI_API_KEY", "GITHUB_TOKEN")
	for i, entry := range w.Env { // the action must bring its own CLI
		w.Env[i] = strings.Replace(entry, filepath.Dir(testbed.CLI(t))+string(os.PathListSeparator), "", 1)
	}
	runner := []string{"RUNNER_TEMP=" + w.Temp, "GITHUB_OUTPUT=" + filepath.Join(w.Temp, "output")}
	for _, step := range action.Runs.Steps {
		if step.Run == "" {
			continue
		}
		wantNotIn(t, step.Run, "${{") // an input would become code
		cmd := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
		code := 0
		if cmd.Dir, cmd.Env = expand(step.Dir), slices.Concat(build, runner); step.Dir == "" {
			cmd.Dir, cmd.Env, code = w.Project, slices.Concat(w.Env, runner), 3
		}
		for name, value := range step.Env {
			cmd.Env = append(cmd.Env, name+"="+expand(value))
		}
		reviewEnds(t, w.Finish(cmd, ""), code)
	}

	if w.hub.Sync(); len(w.hub.Inline) != 1 || len(w.hub.Comments) != 1 {
		t.Errorf("%d inline comments and %d summaries", len(w.hub.Inline), len(w.hub.Comments))
	}
	wantIn(t, w.Last().Text(), focus)
	sarif, err := os.ReadFile(filepath.Join(w.Project, "review.sarif"))
	testbed.Must(t, err)
	wantIn(t, string(sarif), `"startLine": 42`)
}
