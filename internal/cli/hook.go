package cli

import (
	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/internal/mcpserver"
)

func newHookCommand(*app) *cobra.Command { return &cobra.Command{Use: "hook", Hidden: true} }

func (b *bridge) stopHook() mcpserver.StopHook { return nil }
