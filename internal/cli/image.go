package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
)

type imageOptions struct {
	request consult.ImageRequest
	json    bool
}

func newImageCommand(a *app) *cobra.Command {
	var (
		opts        imageOptions
		temperature float64
	)
	cmd := &cobra.Command{
		Use:     "image PROMPT",
		Short:   "Have Gemini make an image",
		Long:    "Have Gemini make an image, save it as a new file and print its path. This needs an API key.",
		Example: `  gemini-consult image "A lighthouse at dusk" --style watercolour --output-dir .`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.request.Prompt = strings.Join(args, " ")
			if cmd.Flags().Changed("temperature") {
				opts.request.Temperature = &temperature
			}
			return runImage(cmd.Context(), a, opts)
		},
	}
	cmd.Flags().StringVar(&opts.request.Style, "style", "", "a `style`, such as photograph or line diagram")
	cmd.Flags().Float64Var(&temperature, "temperature", 0,
		"a `number` from 0 to 2; higher is more varied (default: the model's)")
	cmd.Flags().StringVarP(&opts.request.Dir, "output-dir", "o", "",
		"the `folder` to save in (default: the image_dir setting)")
	cmd.Flags().BoolVar(&opts.json, "json", false, "print the whole result as JSON")
	return cmd
}

func runImage(ctx context.Context, a *app, opts imageOptions) error {
	b, err := a.open(openOptions{})
	if err != nil {
		return err
	}
	defer b.Close()
	progress, stop := a.spinner("Drawing")
	opts.request.Progress = progress
	image := b.GenerateImage(ctx, opts.request)
	stop()
	if opts.json {
		err = a.printJSON(image)
	}
	if image.Error != nil {
		return image.Error
	}
	if opts.json {
		return err
	}
	if image.Path == "" { // a demo saves nothing
		a.notes(image.Notes...)
		return nil
	}
	if image.Response != "" {
		a.notes(image.Response)
	}
	a.notes(image.Notes...)
	a.noteRedactions(image.Redactions)
	return a.printText(image.Path + "\n")
}
