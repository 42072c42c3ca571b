package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func newImageCommand(a *app) *cobra.Command {
	var (
		request     consult.ImageRequest
		temperature float64
	)
	cmd := &cobra.Command{
		Use:     "image PROMPT",
		Short:   "Have Gemini make an image",
		Long:    "Have Gemini make an image, save it as a new file and print its path. This needs an API key.",
		Example: `  gemini-consult image "A lighthouse at dusk" --style watercolour --output-dir .`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Prompt = strings.Join(args, " ")
			if cmd.Flags().Changed("temperature") {
				request.Temperature = &temperature
			}
			b := a.open(openOptions{})
			var stop func()
			request.Progress, stop = spinner("Drawing")
			image := b.GenerateImage(cmd.Context(), request)
			stop()
			var saved string
			// A demo saves nothing, and neither does a failure.
			if image.Path != "" {
				saved = image.Path + "\n"
			}
			noteRedactions(image.Redactions)
			err := a.printResult(image, saved, text.AppendNew(image.Notes, image.Response)...)
			if image.Error != nil {
				return image.Error
			}
			return err
		},
	}
	cmd.Flags().StringVar(&request.Style, "style", "", "a `style`, such as photograph or line diagram")
	cmd.Flags().Float64Var(&temperature, "temperature", 0,
		"a `number` from 0 to 2; higher is more varied (default: the model's)")
	cmd.Flags().StringVarP(&request.Dir, "output-dir", "o", "",
		"the `folder` to save in (default: the image_dir setting)")
	return a.withJSON(cmd)
}
