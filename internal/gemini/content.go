package gemini

import (
	"encoding/json"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Content is one turn of a conversation.
type Content struct {
	Role  string `json:"role,omitempty"`
	Parts []Part `json:"parts"`
}

// UserContent returns a turn of the user's.
func UserContent(parts ...Part) Content { return Content{Role: "user", Parts: parts} }

// A Part is one piece of a turn. A part that was decoded is encoded again exactly as it
// came, because the API wants its own parts back with fields that we may not know.
type Part struct {
	Text             string    `json:"text,omitempty"`
	Thought          bool      `json:"thought,omitempty"`
	Signature        string    `json:"thoughtSignature,omitempty"`
	FunctionCall     *Function `json:"functionCall,omitempty"`
	FunctionResponse *Function `json:"functionResponse,omitempty"`
	InlineData       *Blob     `json:"inlineData,omitempty"`

	received object
}

// A Function is a call of a tool, with Args, or its result, with Response.
type Function struct {
	ID       string            `json:"id,omitempty"`
	Name     string            `json:"name"`
	Args     json.RawMessage   `json:"args,omitempty"`
	Response map[string]string `json:"response,omitempty"`
}

// A Blob is an image or a PDF.
type Blob struct {
	MIME string `json:"mimeType"`
	Data []byte `json:"data"`
}

// partFields is a Part without its JSON methods.
type partFields Part

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Part) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &p.received); err != nil {
		return err
	}
	return json.Unmarshal(data, (*partFields)(p))
}

// MarshalJSON implements [json.Marshaler].
func (p Part) MarshalJSON() ([]byte, error) {
	if p.received != nil {
		return text.CompactJSON(p.received)
	}
	return text.CompactJSON(partFields(p))
}

// Sign gives a decoded part a thought's signature, unless the part already has one.
func (p *Part) Sign(signature string) {
	if p.Signature == "" && signature != "" {
		p.Signature = signature
		p.received.set(signature, "thoughtSignature")
	}
}
