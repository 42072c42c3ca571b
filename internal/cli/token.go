package cli

import "github.com/spf13/cobra"

func newTokenCommand(*app) *cobra.Command { return &cobra.Command{Use: "token", Hidden: true} }
