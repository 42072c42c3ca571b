package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const helpWidth = 80

// addGroup adds commands that the help lists under one title, in this order.
func addGroup(parent *cobra.Command, title string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	parent.AddCommand(commands...)
}

// withSubcommands makes cmd a command that only holds others. It is runnable, or cobra would answer a misspelt
// subcommand with help and success.
func withSubcommands(cmd *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(commands...)
	return cmd
}

// printHelp lays out a command's help as gh does, within helpWidth.
func printHelp(cmd *cobra.Command, _ []string) {
	fmt.Print(hanging("", strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)), helpWidth))
	section := func(title, content string) {
		if content != "" {
			fmt.Printf("\n%s\n%s\n", title, strings.TrimRight(content, "\n"))
		}
	}
	section("USAGE", hanging("  ", cmd.UseLine(), helpWidth))
	for _, group := range append(cmd.Groups(), &cobra.Group{}) {
		list := ""
		for _, sub := range cmd.Commands() {
			if sub.GroupID == group.ID && sub.IsAvailableCommand() {
				list += hanging(fmt.Sprintf("  %-12s", sub.Name()+":"), sub.Short, helpWidth)
			}
		}
		section(cmp.Or(group.ID, "COMMANDS"), list)
	}
	section("FLAGS", cmd.LocalFlags().FlagUsagesWrapped(helpWidth))
	section("INHERITED FLAGS", cmd.InheritedFlags().FlagUsagesWrapped(helpWidth))
	section("EXAMPLES", cmd.Example)
}
