package geminiapi

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/genai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/engine/toolloop"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

const noSearch = "Web search is not available. Answer from what you know, and say what you could not check."

// A conversation is a [toolloop.Conversation] in the form of generateContent.
type conversation struct {
	engine     Engine
	connection *gemini.Connection
	session    *transport.Session
	models     *genai.Models
	spec       llm.Spec
	model      string // with any alias resolved

	contents []*genai.Content
	calls    []*genai.FunctionCall // of the last turn

	cache  string        // the name of the one in use, or ""
	cached []*genai.Part // what it holds of the first message
}

func (c *conversation) AddMessage(ctx context.Context, message llm.Message) error {
	var parts, files []*genai.Part
	for _, text := range message.Texts {
		part := genai.NewPartFromText(text)
		parts = append(parts, part)
		if text == message.Files {
			files = append(files, part)
		}
	}
	for _, image := range message.Images {
		part := genai.NewPartFromBytes(image.Data, image.MIME)
		parts, files = append(parts, part), append(files, part)
	}
	if from := c.spec.SearchFrom; len(c.contents) == 0 && !from.IsZero() {
		// Google's filter is reported to let other pages through.
		period := fmt.Sprintf("Use only pages published on or after %s and before %s.\n", from.Format(time.DateOnly), c.spec.SearchBefore.Format(time.DateOnly))
		parts = append(parts, genai.NewPartFromText(period))
	}
	if len(c.contents) == 0 && c.spec.CacheThread != "" {
		c.useCache(ctx, files)
	}
	c.add(genai.RoleUser, parts...)
	return nil
}

func (c *conversation) AddResults(results []toolloop.Result) {
	var parts []*genai.Part
	for i, result := range results {
		key := "output"
		if result.Failed {
			key = "error"
		}
		response := &genai.FunctionResponse{ID: c.calls[i].ID, Name: c.calls[i].Name, Response: map[string]any{key: result.Text}}
		parts = append(parts, &genai.Part{FunctionResponse: response})
	}
	c.add(genai.RoleUser, parts...)
}

func (c *conversation) add(role genai.Role, parts ...*genai.Part) {
	c.contents = append(c.contents, genai.NewContentFromParts(parts, role))
}

func (c *conversation) Next(ctx context.Context) (toolloop.Turn, error) {
	response, err := c.generate(ctx)
	err = toolloop.Cause(err)
	switch {
	case err == nil:
		return c.addTurn(response.Candidates[0]), nil
	case c.cache != "" && isCacheGone(err):
		c.dropCache()
		return c.Next(ctx)
	case c.spec.Search && fault.Is(err, fault.QuotaExhausted) && c.spec.Budget.CallsLeft() > 0:
		// Searching has a quota of its own. The session has noted the failure.
		c.spec.Search, c.cache = false, ""
		c.add(genai.RoleUser, genai.NewPartFromText(noSearch))
		return c.Next(ctx)
	}
	return toolloop.Turn{}, err
}

// generate returns the one response in which the session delivers a whole turn.
func (c *conversation) generate(ctx context.Context) (response *genai.GenerateContentResponse, err error) {
	contents, config := c.contents, c.config()
	if c.cache != "" {
		// The API refuses a request that repeats what its cache holds.
		config.CachedContent, config.SystemInstruction, config.Tools = c.cache, nil, nil
		rest := slices.DeleteFunc(slices.Clone(contents[0].Parts), func(part *genai.Part) bool { return slices.Contains(c.cached, part) })
		contents = append([]*genai.Content{genai.NewContentFromParts(rest, genai.RoleUser)}, contents[1:]...)
	}
	if c.spec.Draw {
		return c.models.GenerateContent(ctx, c.model, contents, config)
	}
	for response, err = range c.models.GenerateContentStream(ctx, c.model, contents, config) {
		break
	}
	return response, err
}

func (c *conversation) config() *genai.GenerateContentConfig {
	spec := c.spec
	config := &genai.GenerateContentConfig{MaxOutputTokens: int32(spec.MaxOutputTokens)}
	if spec.Temperature != nil {
		config.Temperature = new(float32(*spec.Temperature))
	}
	if spec.Draw {
		config.ResponseModalities = []string{"TEXT", "IMAGE"}
		return config
	}
	config.SystemInstruction = genai.NewContentFromText(spec.System, genai.RoleUser)
	config.ThinkingConfig = thinking(c.model, spec.Effort)
	if spec.Tools != nil {
		var functions []*genai.FunctionDeclaration
		for _, tool := range spec.Tools.Tools() {
			functions = append(functions, &genai.FunctionDeclaration{Name: tool.Name, Description: tool.Description, ParametersJsonSchema: tool.Schema})
		}
		config.Tools = append(config.Tools, &genai.Tool{FunctionDeclarations: functions})
	}
	if spec.Search {
		search := &genai.GoogleSearch{}
		if !spec.SearchFrom.IsZero() {
			search.TimeRangeFilter = &genai.Interval{StartTime: spec.SearchFrom, EndTime: spec.SearchBefore}
		}
		config.Tools = append(config.Tools, &genai.Tool{GoogleSearch: search})
	}
	return config
}

func thinking(model string, effort llm.Effort) *genai.ThinkingConfig {
	setting, known := gemini.ThinkingFor(model, effort)
	switch {
	case !known:
		return nil
	case strings.HasPrefix(model, "gemini-2.5"):
		return &genai.ThinkingConfig{IncludeThoughts: true, ThinkingBudget: new(int32(setting.Budget))}
	}
	return &genai.ThinkingConfig{IncludeThoughts: true, ThinkingLevel: genai.ThinkingLevel(setting.Level)}
}

// addTurn keeps what the model said, with the signatures that the API wants back.
func (c *conversation) addTurn(candidate *genai.Candidate) (turn toolloop.Turn) {
	var kept []*genai.Part
	c.calls = nil
	for _, part := range candidate.Content.Parts {
		switch {
		case part.Thought: // summaries, and drafts of an image
		case part.FunctionCall != nil:
			args, _ := json.Marshal(part.FunctionCall.Args) // they were read from JSON
			turn.Calls = append(turn.Calls, llm.ToolCall{Name: part.FunctionCall.Name, Args: args})
			kept, c.calls = append(kept, part), append(c.calls, part.FunctionCall)
		case part.InlineData != nil:
			turn.Images = append(turn.Images, llm.Image{MIME: part.InlineData.MIMEType, Data: part.InlineData.Data})
			kept = append(kept, part)
		case part.Text != "":
			kept = append(kept, part)
		case len(kept) > 0 && kept[len(kept)-1].ThoughtSignature == nil:
			// A stream sends the last signature in an empty part, which the API would refuse.
			kept[len(kept)-1].ThoughtSignature = part.ThoughtSignature
		}
	}
	c.add(genai.RoleModel, kept...)
	return turn
}
