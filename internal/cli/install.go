package cli

import "github.com/spf13/cobra"

func newInstallCommand(*app) *cobra.Command { return &cobra.Command{Use: "install", Hidden: true} }
