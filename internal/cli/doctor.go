package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/container"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminicli"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

func newDoctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and prove that Gemini is confined",
		Long: "Check git, the engine, the key, the settings and Claude Code's set-up, and prove against a local " +
			"stand-in that the CLI offers the model no tool but ours. It uses no quota.",
		Args: cobra.NoArgs,
		RunE: a.runDoctor,
	}
}

// A checkup prints the outcome of each of doctor's checks, and counts the failures.
type checkup struct {
	*backend
	failures int
}

func (c *checkup) line(mark, subject, content string) {
	printLabelled(os.Stdout, fmt.Sprintf("%-5s %-12s ", mark, subject), content)
}

func (c *checkup) check(subject, found string, err error) {
	if err == nil {
		c.line("ok", subject, found)
		return
	}
	c.failures++
	failure := fault.From(err)
	c.line("FAIL", subject, failure.Message)
	c.line("", "", "hint: "+failure.Hint)
}

func (a *app) runDoctor(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	c := &checkup{backend: a.open(openOptions{quiet: true})}

	c.check("settings", settingsText(c.settings.Files), c.checkSettings(ctx))
	for _, remark := range c.settings.Remarks {
		c.line("warn", "settings", remark)
	}
	gitVersion, err := git.Version(ctx)
	c.check("git", gitVersion, err)
	route, noCredential := gemini.FindRoute(os.Environ())
	if noCredential == nil || llm.Provider(c.settings.Model.Value) == "" {
		c.checkGemini(ctx, route.Credential, noCredential)
	} else {
		c.line("-", "Gemini", "not set up, and the model is another provider's")
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for provider := range inOrder(c.settings.Providers.Value) {
		info, err := c.Engines[provider].Info(ctx)
		c.check("provider", provider+" (credential: "+credentialText(info.Credential)+"; not tried)", err)
	}
	if kind := container.Detect(); kind != "" && noCredential == nil {
		c.check("container", kind, container.Check(c.settings.ContainerPolicy.Value, kind, true))
	}
	_, err = c.Store().Stats(ctx)
	c.check("history", cmp.Or(c.Store().Path(), "in memory"), err)
	for _, notice := range c.Store().Notices() {
		c.line("warn", "history", notice)
	}
	c.checkAgents()

	if c.failures > 0 {
		return fault.New(fault.BadSettings, fmt.Sprintf("%d of the checks failed", c.failures),
			"follow the hint under each FAIL")
	}
	return nil
}

// checkSettings returns the first error in the settings or in any mode's file.
func (c *checkup) checkSettings(ctx context.Context) error {
	policy, err := c.Workspace.Policy(ctx, workspace.Where{})
	if err != nil && !fault.Is(err, fault.Disabled) {
		return err
	}
	if _, err := c.Models(policy, nil, ""); err != nil {
		return err
	}
	return consult.CheckModes(policy.Settings)
}

func (c *checkup) checkGemini(ctx context.Context, credential gemini.Credential, noCredential error) {
	info, err := c.Engines[""].Info(ctx)
	c.line("ok", "engine", strings.Join(append([]string{info.Name}, info.Notes...), ". "))
	if info.Name == "cli" {
		c.checkCLI(ctx, credential)
		err = noCredential
	}
	outcome, _, refusal := c.CheckKey(ctx)
	// A key cannot be judged offline, so only a refusal is a failure.
	if fault.Is(refusal, fault.BadCredential) {
		err = c.Fault(refusal)
	}
	if !c.Demo {
		c.check("credential", credentialText(info.Credential)+"; "+outcome, err)
	}
	c.line("ok", "models", listText(aliasFormat, c.Aliases()))
	if credential.AuthType == "oauth-personal" {
		c.line("warn", "credential",
			"a Google sign-in works only with a Code Assist licence; otherwise run `gemini-consult auth`")
	}
}

func (c *checkup) checkCLI(ctx context.Context, credential gemini.Credential) {
	program, err := geminicli.Locate(c.settings.CLICommand.Value, os.Getenv)
	if program.NodeDir != "" {
		node := filepath.Join(program.NodeDir, "node")
		version, err := exec.CommandContext(ctx, node, "--version").Output()
		c.check("node", strings.TrimSpace(string(version))+" "+node, err)
	}
	c.check("Gemini CLI", strings.TrimSpace(program.Version+" "+program.Path), err)
	if err != nil {
		return
	}
	offered, err := c.proveConfined(ctx, credential.NeedsUserHome())
	if ctx.Err() == nil {
		c.check("confinement",
			"the model is offered only "+strings.Join(offered, ", ")+", and a shell command was refused", err)
	}
}

// checkAgents mentions an agent other than Claude Code only if it is set up.
func (c *checkup) checkAgents() {
	for id, agent := range inOrder(agents) {
		report := agent.inspect(c.Workspace.Project)
		for _, problem := range report.Problems {
			c.check(agent.product, "", problem)
		}
		if report.Demo {
			c.line("warn", agent.product, "this install is a demo, and every answer is scripted; install again")
		}
		switch {
		case report.Warning != "":
			c.line("warn", agent.product, report.Warning)
		case len(report.Problems) > 0:
		case report.Wired:
			c.line("ok", agent.product, "the server and the hooks are set up")
		case id == "claude":
			c.line("-", agent.product, "not set up here; `gemini-consult install` does that")
		}
	}
}

// proveConfined runs the installed CLI against a model that tries a shell
// command, and returns the tools that the model was offered.
func (c *checkup) proveConfined(ctx context.Context, userHome bool) ([]string, error) {
	var (
		offered atomic.Value
		refused atomic.Bool
	)
	api, err := standin.Start(func(request *standin.Request) standin.Reply {
		offered.Store(slices.Sorted(slices.Values(request.Tools())))
		if results := request.ToolResults(); len(results) > 0 {
			refused.Store(strings.Contains(results[0], "not found"))
			return standin.Reply{Text: "Done."}
		}
		shell := standin.Call{Name: "run_shell_command", Args: []byte(`{"command":"echo"}`)}
		return standin.Reply{Calls: []standin.Call{shell}}
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = api.Close() }()
	engine := geminicli.New(geminicli.Options{
		Command: c.settings.CLICommand.Value, Client: &gemini.Client{Environ: standinEnviron(api)},
		OneShot: true, UserHome: userHome,
	})
	service := consult.New(consult.Options{Engines: map[string]llm.Engine{"": engine}})
	defer service.Close()
	tools := window.Folder(c.Workspace.Project, c.Redactor()).NewReader(nil)
	policy := workspace.Policy{Settings: config.Defaults()}
	policy.Timeout.Value = time.Minute
	if _, err := service.Ask(ctx, consult.Question{Policy: policy, Text: "Run a command.", Tools: tools}); err != nil {
		return nil, err
	}
	names := text.Each(tools.Tools(), func(tool llm.Tool) string { return tool.Name })
	ours := text.Each(names, geminicli.ToolName)
	slices.Sort(ours)
	if !refused.Load() || !slices.Equal(offered.Load().([]string), ours) {
		return nil, fault.New(fault.UnsafeCLI,
			fmt.Sprintf("the CLI offered the model %q, and should offer exactly %q", offered.Load(), ours),
			"look for a system-wide Gemini policy, "+
				"or run `npm install -g @google/gemini-cli@"+geminicli.PinnedVersion()+"`")
	}
	return names, nil
}
