package cli

import "github.com/spf13/cobra"

func newHistoryCommand(*app) *cobra.Command { return &cobra.Command{Use: "history", Hidden: true} }
