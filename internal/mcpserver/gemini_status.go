package mcpserver

import (
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// Setup is how this process was set up.
type Setup struct {
	Container        string `json:"container"` // "" outside one
	AutoConsultWired bool   `json:"auto_consult_wired"`
	// AutoConsultSetup is the command to run where no hook is installed.
	AutoConsultSetup string          `json:"auto_consult_setup,omitempty"`
	Settings         json.RawMessage `json:"settings"`
}

// Status is the result of gemini_status.
type Status struct {
	consult.Status
	Version string `json:"version"`
	Setup
}

// Status reports on the service and on how it was set up.
func (s *Server) Status(ctx context.Context) Status {
	return Status{Status: s.Service.Status(ctx), Version: s.Version, Setup: s.Setup()}
}

func (s *Server) geminiStatus() tool {
	declaration := mcp.NewTool("gemini_status",
		mcp.WithDescription("Show the settings, the state of the Gemini CLI and the credential, models, recent threads and statistics. Calls no model."),
		effects("Gemini status", true, false, true, false),
	)
	return declare(declaration, func(ctx context.Context, _ struct{}) (any, *fault.Error) {
		return s.Status(ctx), nil
	})
}
