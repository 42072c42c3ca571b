package cli

import "github.com/spf13/cobra"

func newDetectCommand(*app) *cobra.Command { return &cobra.Command{Use: "detect", Hidden: true} }
