package consult

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// A Request is what a caller asks. Its JSON form is the arguments of consult_gemini.
type Request struct {
	Query          string   `json:"query"`
	Context        string   `json:"context"`
	Position       string   `json:"position"`        // the caller's own answer
	ComparisonMode *bool    `json:"comparison_mode"` // true if nil
	Blind          bool     `json:"blind"`
	Force          bool     `json:"force"`
	Files          []string `json:"files"`
	Model          string   `json:"model"`
	Models         []string `json:"models"` // a panel of 2 to 5, in place of Model
	Mode           string   `json:"mode"`
	Thinking       string   `json:"thinking"`
	WebSearch      bool     `json:"web_search"`
	SearchFrom     string   `json:"search_from"` // a date such as 2026-01-31; implies WebSearch
	SearchTo       string   `json:"search_to"`
	CacheTTL       Duration `json:"cache_ttl"` // how long the API keeps a thread's files
	Thread         string   `json:"thread"`
	BranchFrom     string   `json:"branch_from"`
	Root           string   `json:"root"` // as in [workspace.Where]

	// Dir is the folder that the caller works in now, as in [workspace.Where].
	Dir string `json:"-"`
	// Instructions add to the mode's, and are not stored.
	Instructions string `json:"-"`
	// Auto is the agent's session whose automatic conversation this continues.
	Auto string `json:"-"`
	// Work is what an agent has changed. Its diff is sent, as far as the rules allow.
	Work window.Work `json:"-"`
	// Evidence names what Context holds, for the result to list.
	Evidence []string `json:"-"`
	// FilesFrom is the folder that Files are relative to. Setting it allows
	// files outside the project, which only the user's command line may ask for.
	FilesFrom string `json:"-"`
	// TemporaryThread says that, while consultations are not logged, Thread ends with this process.
	TemporaryThread bool `json:"-"`

	// Progress gets a line for a person who waits, and OnEvent the answer as it
	// arrives, not yet made safe for a terminal. Neither may block.
	Progress func(string)    `json:"-"`
	OnEvent  func(llm.Event) `json:"-"`
	// OnOpinions gets a panel's answers before their comparison starts.
	OnOpinions func([]Opinion) `json:"-"`

	// Policy, if set, has been loaded for this request already. Dir and Root are then not used.
	Policy *workspace.Policy `json:"-"`
	// Source says in the statistics what started the request. By default it is "asked".
	Source string `json:"-"`
}

func (r Request) fromCommandLine() bool { return r.FilesFrom != "" }

func (r Request) compares() bool { return r.ComparisonMode == nil || *r.ComparisonMode }

// An Outcome is how a request to a model ended. It is what a [Result] and an [Image] have in common.
type Outcome struct {
	Status     string       `json:"status"` // "success" or "error", or "disabled" for a consultation
	Response   string       `json:"response"`
	Finish     llm.Finish   `json:"finish,omitempty"`
	Model      string       `json:"model"`
	Engine     string       `json:"engine"`
	Redactions int          `json:"redactions"`
	Notes      []string     `json:"notes"`
	Usage      llm.Usage    `json:"usage"`
	Error      *fault.Error `json:"error,omitempty"`
}

// outcome describes a reply and its error, which may be nil. It makes safe what may quote an API.
func (s *Service) outcome(reply llm.Reply, err error) Outcome {
	status := "success"
	if err != nil {
		status = "error"
	}
	return Outcome{
		Status: status, Response: reply.Text, Finish: reply.Finish, Model: text.Plain(reply.Model),
		Engine: reply.Engine, Notes: text.Each(reply.Notes, s.safeMessage), Usage: reply.Usage, Error: s.Fault(err),
	}
}

// A Result is the outcome of a consultation. Every front end gets the same one.
type Result struct {
	Outcome
	ConsultationID string       `json:"consultation_id"`
	Root           string       `json:"root"`           // the folder that was read; "" for none
	ExecutionTime  float64      `json:"execution_time"` // seconds
	Timestamp      time.Time    `json:"timestamp"`
	Thread         string       `json:"thread"`
	Synthesis      *Synthesis   `json:"synthesis,omitempty"`
	Opinions       []Opinion    `json:"opinions,omitempty"` // a panel's answers, which Response compares
	FilesRead      []string     `json:"files_read"`
	Sources        []llm.Source `json:"sources"`

	// Stored says that the history holds the whole response.
	Stored bool `json:"-"`
}

// An Opinion is what one model of a panel said.
type Opinion struct {
	Model     string       `json:"model"`
	Status    string       `json:"status"` // "success" or "error"
	Response  string       `json:"response"`
	Synthesis *Synthesis   `json:"synthesis,omitempty"`
	Error     *fault.Error `json:"error,omitempty"`
}

// Consult asks a model within the caller's conversation, and compares the answer
// with their position. It reports a failure in the result.
func (s *Service) Consult(ctx context.Context, request Request) Result {
	c, err := s.prepare(ctx, request, true)
	if err != nil {
		return Failed(s.Fault(err))
	}
	if c.panel != nil {
		return s.record(ctx, c, s.consultPanel(ctx, c))
	}
	return s.record(ctx, c, s.answer(ctx, c))
}

// answer asks one model, and concludes.
func (s *Service) answer(ctx context.Context, c consultation) Result {
	reply, err := s.askWithFallback(ctx, c.checkedQuestion)
	return s.conclude(ctx, c, reply, err)
}

// Failed is the result of a consultation that failed before it began.
func Failed(failure *fault.Error) Result {
	result := newResult(NewID(), time.Now())
	result.Outcome = Outcome{Status: "error", Error: failure}
	if failure.Kind == fault.Disabled {
		result.Status = "disabled"
	}
	return result
}

// newResult returns a result without its outcome.
func newResult(id string, started time.Time) Result {
	return Result{ConsultationID: id, Timestamp: started.UTC().Truncate(time.Millisecond)}
}

// NewID returns a random id for a consultation or a review.
func NewID() string { return "c_" + strings.ToLower(rand.Text()[:12]) }

// A Preview is what a consultation would send.
type Preview struct {
	Model      string   `json:"model"`
	Thinking   string   `json:"thinking"`
	Tools      []string `json:"tools"`
	System     string   `json:"system"`
	Prompt     string   `json:"prompt"`
	SecondTurn string   `json:"second_turn,omitempty"`
	Images     []string `json:"images"`
	Files      []string `json:"files"`
	Redactions int      `json:"redactions"`
	Notes      []string `json:"notes"`
}

// Preview builds the request that Consult would send, and starts nothing.
func (s *Service) Preview(ctx context.Context, request Request) (Preview, error) {
	c, err := s.prepare(ctx, request, false)
	if err != nil {
		return Preview{}, s.Fault(err)
	}
	preview := Preview{
		Model: c.spec.Model, Thinking: string(c.spec.Effort), System: c.spec.System,
		Prompt: strings.Join(c.message.Texts, ""),
		Images: text.Each(c.message.Images, func(image llm.Image) string {
			return fmt.Sprintf("%s, %d bytes", image.MIME, len(image.Data))
		}),
	}
	if len(c.request.Models) > 0 {
		preview.Model = strings.Join(c.request.Models, ",")
	}
	preview.Files, preview.Redactions, preview.Notes = c.summary()
	if c.spec.Tools != nil {
		preview.Tools = text.Each(c.spec.Tools.Tools(), func(tool llm.Tool) string { return tool.Name })
	} else if c.spec.Search {
		preview.Tools = []string{"google_web_search"}
	}
	if c.FollowUp != nil {
		preview.SecondTurn = paragraphs(prompt("continuing")) + c.FollowUp("")
	}
	return preview, nil
}
