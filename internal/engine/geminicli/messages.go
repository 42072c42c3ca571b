package geminicli

import (
	"encoding/json"

	acp "github.com/coder/acp-go-sdk"
)

// These are the ACP messages for which the SDK's types do not serve: they lack
// the CLI's extensions, or they encode a long prompt several times over.

type newSessionResponse struct {
	SessionID string
	Models    struct {
		AvailableModels []struct{ ModelID string }
	}
}

// A sessionRequest sets a session's model, prompts it or cancels its turn.
type sessionRequest struct {
	SessionID string  `json:"sessionId"`
	ModelID   string  `json:"modelId,omitempty"`
	Prompt    []block `json:"prompt,omitempty"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	MIME string `json:"mimeType,omitempty"`
	Data []byte `json:"data,omitempty"`
}

type promptResponse struct {
	StopReason acp.StopReason
	Usage      struct{ CachedReadTokens, ThoughtTokens int }
	Meta       struct {
		Quota struct {
			// Unlike Usage, these are there in every release.
			Tokens struct {
				Input  int `json:"input_tokens"`
				Output int `json:"output_tokens"`
			} `json:"token_count"`
			ModelUsage []struct{ Model string } `json:"model_usage"`
		}
	} `json:"_meta"`
}

type notification struct {
	Method string
	Params struct {
		SessionID string
		Update    update
	}
}

type update struct {
	Kind       string          `json:"sessionUpdate"`
	Content    json.RawMessage // a block in a chunk, a list in a tool call
	ToolCallID string
	Title      string
	Meta       struct{ Retry, Reset bool } `json:"_meta"`
}
