package consult

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// An ImageRequest describes an image. Its JSON form is the arguments of generate_image.
type ImageRequest struct {
	Prompt      string   `json:"prompt"`
	Style       string   `json:"style"`
	Temperature *float32 `json:"temperature"`

	Dir      string       `json:"-"` // in place of the folder in the settings
	Progress func(string) `json:"-"`
}

// An Image is a picture that has been made and saved.
type Image struct {
	Status     string   `json:"status"`
	Path       string   `json:"path"`
	MIMEType   string   `json:"mime_type"`
	Model      string   `json:"model"`
	Response   string   `json:"response"` // what the model said beside it
	Redactions int      `json:"redactions"`
	Notes      []string `json:"notes"`
	Usage      Usage    `json:"usage"`
}

// GenerateImage makes an image, behind the same limiter and redaction as a
// consultation, and saves it under a new name. An error is a [*fault.Error].
func (s *Service) GenerateImage(ctx context.Context, request ImageRequest) (Image, error) {
	started := time.Now()
	c, err := s.newCall(s.options.ImageModel, "", request.Progress, false)
	if err == nil {
		err = request.check()
	}
	dir := cmp.Or(request.Dir, s.options.ImageDir)
	if err == nil && !s.options.Demo {
		// Before the call, which costs money.
		err = unsaved(os.MkdirAll(dir, 0o700))
	}
	if err != nil {
		return Image{}, s.Fault(err)
	}
	drawing, err := c.draw(ctx, request)
	image := Image{Status: "success", Model: c.model, Response: text.Plain(drawing.Text), Redactions: c.Redactions, Usage: usageOf(drawing.Usage)}
	if err == nil && !s.options.Demo {
		image.Path, image.MIMEType, err = saveImage(dir, drawing.Data)
	}
	failure := s.Fault(err)
	notes, _ := s.record(ctx, history.Record{Outcome: outcome(started, image.Usage, failure)})
	if image.Notes = append(append([]string{}, c.Notes...), notes...); failure != nil {
		return Image{}, failure
	}
	return image, nil
}

func (r ImageRequest) check() error {
	switch size := len(r.Prompt) + len(r.Style); {
	case strings.TrimSpace(r.Prompt) == "":
		return fault.Invalid("describe the image in prompt", "prompt is required, and cannot be blank")
	case r.Temperature != nil && !(*r.Temperature >= 0 && *r.Temperature <= 2):
		return fault.Invalid("use a number from 0 to 2", "temperature cannot be %v", *r.Temperature)
	case size > MaxText:
		return tooLarge("the prompt", size, MaxText)
	}
	return nil
}

func (c *call) draw(ctx context.Context, request ImageRequest) (drawing gemini.Drawing, err error) {
	s, prompt := c.service, c.redact(request.Prompt)
	if request.Style != "" {
		prompt += "\n\nStyle: " + c.redact(request.Style)
	}
	err = s.unlessPaused(ctx, c.model, func(model string) error {
		if err := s.pacer.wait(ctx, c.progress, func() error { return nil }); err != nil {
			return err
		}
		c.progress("Drawing (" + model + ")")
		return c.persist(ctx, func(ctx context.Context) (err error) {
			drawing, err = gemini.Draw(ctx, s.options.Environ, model, prompt, request.Temperature)
			return err
		})
	})
	return drawing, err
}

// saveImage takes the file's type from its bytes and its name from the clock, never from the model.
func saveImage(dir string, data []byte) (path, mimeType string, err error) {
	mimeType = http.DetectContentType(data)
	extension, isImage := strings.CutPrefix(mimeType, "image/")
	if !isImage {
		return "", "", &fault.Error{Kind: fault.EmptyResponse, Message: "the model sent " + mimeType + " in place of an image", Hint: "ask again"}
	}
	file, err := os.CreateTemp(dir, fmt.Sprintf("image-%s-*.%s", time.Now().Format("20060102-150405"), extension))
	if err != nil {
		return "", "", unsaved(err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return "", "", unsaved(err)
	}
	path, err = filepath.Abs(file.Name())
	return path, mimeType, err
}

func unsaved(err error) error {
	if err == nil {
		return nil
	}
	return &fault.Error{Kind: fault.BadSettings, Message: "cannot save an image: " + err.Error(), Hint: "set image_dir (GEMINI_IMAGE_DIR) to a writable folder"}
}
