package gemini

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"google.golang.org/genai"
)

// A Drawing is the image that a model made, and what it said beside it.
type Drawing struct {
	Image
	Text  string
	Usage Usage
}

// Draw has a model make an image. It alone calls the API without the CLI,
// which drops images from its answers.
func Draw(ctx context.Context, environ []string, model, prompt string, temperature *float32) (Drawing, error) {
	env := environment(environ)
	credential, err := FindCredential(env.get)
	if err != nil {
		return Drawing{}, err
	}
	if credential.APIKey == "" {
		return Drawing{}, &Error{kind: "no_credential", message: "making images needs a Gemini API key, and the credential is " + credential.Kind, hint: getKeyHint}
	}
	env = slices.Concat(env, credential.Env)
	client, err := genai.NewClient(ctx, &genai.ClientConfig{
		APIKey: credential.APIKey, Backend: genai.BackendGeminiAPI,
		HTTPOptions: genai.HTTPOptions{BaseURL: env.get("GOOGLE_GEMINI_BASE_URL"), RetryOptions: &genai.HTTPRetryOptions{Attempts: new(int32(1))}},
	})
	if err != nil {
		return Drawing{}, err
	}
	response, err := client.Models.GenerateContent(ctx, model, genai.Text(prompt),
		&genai.GenerateContentConfig{ResponseModalities: []string{"TEXT", "IMAGE"}, Temperature: temperature})
	if refusal, ok := errors.AsType[genai.APIError](err); ok {
		if refusal.Code == http.StatusTooManyRequests {
			refusal.Message = refusal.Error() // only the details tell a daily quota from a throttle
		}
		return Drawing{}, apiError(refusal.Code, refusal.Message, credential)
	} else if err != nil {
		return Drawing{}, cmp.Or(context.Cause(ctx), errNetwork(err.Error()))
	}
	return drawingOf(response)
}

func drawingOf(response *genai.GenerateContentResponse) (Drawing, error) {
	var drawing Drawing
	if usage := response.UsageMetadata; usage != nil {
		drawing.Usage = Usage{Input: int(usage.PromptTokenCount), Output: int(usage.CandidatesTokenCount), Thought: int(usage.ThoughtsTokenCount)}
	}
	reason := "no reason given"
	if feedback := response.PromptFeedback; feedback != nil {
		reason = string(feedback.BlockReason)
	}
	for _, candidate := range response.Candidates {
		reason = string(candidate.FinishReason)
		for _, part := range cmp.Or(candidate.Content, &genai.Content{}).Parts {
			switch {
			case part.Thought: // drafts
			case part.InlineData != nil:
				drawing.Image = Image{MIME: part.InlineData.MIMEType, Data: part.InlineData.Data}
			default:
				drawing.Text += part.Text
			}
		}
	}
	if len(drawing.Data) == 0 {
		return drawing, &Error{kind: "empty_response", message: "the model made no image (" + reason + ") " + drawing.Text,
			hint: "describe the image in other words, and check that image_model is a model that makes images"}
	}
	return drawing, nil
}
