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
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// An ImageRequest describes an image. Its JSON form is the arguments of generate_image.
type ImageRequest struct {
	Prompt      string   `json:"prompt"`
	Style       string   `json:"style"`
	Temperature *float64 `json:"temperature"`

	Dir      string       `json:"-"` // in place of the folder in the settings
	Progress func(string) `json:"-"`
}

// An Image is a picture that has been made and saved, or why there is none.
// Its Response is what the model said beside the picture.
type Image struct {
	Outcome
	Path     string `json:"path"`
	MIMEType string `json:"mime_type"`
}

// GenerateImage makes an image, behind the same limiter and redaction as a
// consultation, and saves it under a new name. It reports a failure in the result.
func (s *Service) GenerateImage(ctx context.Context, request ImageRequest) (image Image) {
	record := history.Record{Started: time.Now()}
	p, err := s.options.Workspace.Policy(ctx, workspace.Where{})
	dir := cmp.Or(request.Dir, p.ImageDir.Value)
	var spec llm.Spec
	if err == nil {
		spec, err = s.spec(p, p.ImageModel.Value, "", false)
	}
	if err == nil {
		err = request.check()
	}
	if err == nil && !s.options.Demo {
		// The folder is made first, because the call costs money.
		err = saveError(os.MkdirAll(dir, 0o700))
	}
	if err != nil {
		return Image{Outcome: s.outcome(llm.Reply{}, err)}
	}
	redactions := s.redactAll(&request.Prompt, &request.Style)
	if request.Style != "" {
		request.Prompt += "\n\nStyle: " + request.Style
	}
	drawn, err := s.askWithFallback(ctx, checkedQuestion{
		Question{Policy: p, Progress: request.Progress},
		llm.Spec{Model: spec.Model, Draw: true, Temperature: request.Temperature, Delay: spec.Delay},
		llm.Message{Texts: []string{request.Prompt}},
	})
	switch {
	case err != nil:
	case len(drawn.Images) == 0:
		err = fault.New(fault.EmptyResponse, "the model made no image, and said: "+drawn.Text,
			"describe the image in other words, and check that image_model is a model that makes images")
	case !s.options.Demo:
		image.Path, image.MIMEType, err = saveImage(dir, drawn.Images[len(drawn.Images)-1].Data)
	}
	if err != nil {
		drawn.Text = ""
	}
	image.Outcome = s.outcome(drawn.Reply, err)
	notes, _ := s.store(ctx, record, drawn.Usage, image.Error)
	image.Redactions, image.Notes = redactions, append(image.Notes, notes...)
	return image
}

func (r ImageRequest) check() error {
	switch {
	case strings.TrimSpace(r.Prompt) == "":
		return fault.Invalid("describe the image in prompt", "prompt is required, and cannot be blank")
	case r.Temperature != nil && !(*r.Temperature >= 0 && *r.Temperature <= 2):
		return fault.Invalid("use a number from 0 to 2", "temperature cannot be %v", *r.Temperature)
	}
	return checkTotal("the prompt", r.Prompt, r.Style)
}

// saveImage takes the file's type from its bytes and its name from the clock, never from the model.
func saveImage(dir string, data []byte) (path, mimeType string, err error) {
	mimeType = http.DetectContentType(data)
	extension, isImage := strings.CutPrefix(mimeType, "image/")
	if !isImage {
		return "", "", fault.New(fault.EmptyResponse, "the model sent "+mimeType+" in place of an image", "ask again")
	}
	file, err := os.CreateTemp(dir, fmt.Sprintf("image-%s-*.%s", time.Now().Format("20060102-150405"), extension))
	if err != nil {
		return "", "", saveError(err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return "", "", saveError(err)
	}
	path, err = filepath.Abs(file.Name())
	return path, mimeType, err
}

func saveError(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.BadSettings, "cannot save an image: "+err.Error(),
		"set image_dir (GEMINI_IMAGE_DIR) to a writable folder")
}
