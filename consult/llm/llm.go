// Package llm is what package consult needs of a model, however it is reached.
// An [Engine] opens a [Chat], and the model reads the project only through the
// [Toolbox] that the chat is given.
package llm

import (
	"context"
	"encoding/json"
	"time"
)

// An Engine is one way to reach models. It is safe for concurrent use.
type Engine interface {
	// Open waits for the limiter, and returns a chat that starts empty. The caller must close it.
	Open(ctx context.Context, spec Spec) (Chat, error)
	// Info is quick: it starts nothing and makes no API call. Its error is what
	// would stop a chat, and comes with as much as is known.
	Info(ctx context.Context) (Info, error)
	// Close may be called more than once.
	Close() error
}

// A Chat is one conversation with a model.
type Chat interface {
	// Send runs the model, with its tool calls, until it answers. on must not
	// block. With an error the reply still holds the usage and the text so far,
	// and the chat is only good for closing.
	Send(ctx context.Context, message Message, on func(Event)) (Reply, error)
	Close()
}

// A Starter is an engine that is slow to start, and can do so ahead of need.
type Starter interface {
	// Start returns at once. A fault shows at the next Open.
	Start(likely Spec)
	// TryStart returns what keeps the engine from starting, or nil. It makes no API call.
	TryStart(ctx context.Context) error
}

// A ModelLister is an engine that knows which models it can reach.
type ModelLister interface {
	Models(ctx context.Context) ([]string, error)
}

// An Eraser is an engine that keeps copies of conversations.
type Eraser interface {
	// Erase removes the copies of the conversations that have ended.
	Erase()
}

// A Cacher is an engine that can keep a thread's files at the API. A thread is
// named by a path such as PROJECT/THREAD.
type Cacher interface {
	// Caches reports whether the thread has a cache that has not expired.
	Caches(thread string) bool
	// DeleteCaches deletes the caches of every thread at or below a path.
	DeleteCaches(ctx context.Context, path string) error
}

// A Spec is what is fixed for the life of a chat.
type Spec struct {
	Model           string
	System          string
	Effort          Effort
	Temperature     *float64
	MaxOutputTokens int

	Tools  Toolbox // nil for none
	Search bool    // the model may search the web
	Draw   bool    // the model is to make an image

	// SearchFrom and SearchBefore bound a search. Both are set, or neither.
	SearchFrom, SearchBefore time.Time
	// CacheThread is the thread whose cache may hold the files. With a CacheTTL, one is made if need be.
	CacheThread string
	CacheTTL    time.Duration

	Budget *Budget
	// Automatic says that no person asked for this chat, so it may use only half of a daily quota.
	Automatic bool
	// Force says to call the API even if its quota is believed to be spent.
	Force bool
	// HasFallback says that another model will be asked if this one is unavailable.
	HasFallback bool

	// Delay is the least time between the starts of two consultations.
	Delay time.Duration
	// Consultation identifies the consultation that the chat belongs to.
	Consultation string
	// Progress gets a line for a person who waits for the chat to start. It is required with a Delay.
	Progress func(string)
}

// A Message is one thing said to the model.
type Message struct {
	Texts  []string
	Images []Image
	// Files is a copy of the element of Texts that holds the attached files. A cache can keep that part.
	Files string
	// More says that another message will follow, for which a call must be left.
	More bool
	// EndsInBlock says that the answer was asked to end in a block, which shows the caller whether it is whole.
	EndsInBlock bool
}

// An Image is a picture or a PDF.
type Image struct {
	MIME string
	Data []byte
}

// A Toolbox holds the only tools that the model may use.
type Toolbox interface {
	Tools() []Tool
	// Call runs a tool. The result, or the error's text, is for the model.
	Call(ctx context.Context, call ToolCall) (string, error)
}

// A Tool is a declaration for the model.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage // of its arguments
}

// A ToolCall is the model's use of a tool.
type ToolCall struct {
	ID   string // for an API that wants it back with the result
	Name string
	Args json.RawMessage
	// MaxBytes is the space that the conversation has for the result, as a JSON
	// string. With too little, the result tells the model to answer now.
	MaxBytes int
}

// Info describes an engine as it is now.
type Info struct {
	Name       string // "cli", "api" or a provider's name
	CLI        CLI
	Credential Credential
	Quotas     []Quota
	Notes      []string
}

// CLI describes the Gemini CLI.
type CLI struct {
	Path    string `json:"path"`
	Version string `json:"version"`
	Running bool   `json:"running"`
}

// Credential says what kind of credential is used, never its value.
type Credential struct {
	Kind   string `json:"kind"`
	Source string `json:"source,omitempty"`
}

// A Quota is one model's use under the credential.
type Quota struct {
	Model      string `json:"model"`
	CallsToday int    `json:"calls_today"`
	Limits
	PausedUntil time.Time `json:"paused_until,omitzero"`
}

// Limits are the limits on a model's calls that the API has named. A limit that it has not named is 0.
type Limits struct {
	PerDay    int  `json:"limit_per_day,omitempty"`
	PerMinute int  `json:"limit_per_minute,omitempty"`
	FreeTier  bool `json:"free_tier,omitempty"` // the API has named a limit of its free tier
}
