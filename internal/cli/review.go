package cli

import "github.com/spf13/cobra"

func newReviewCommand(*app) *cobra.Command { return &cobra.Command{Use: "review", Hidden: true} }
