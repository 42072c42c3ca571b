package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func (s *Server) geminiStatus() tool {
	declaration := mcp.NewTool("gemini_status",
		mcp.WithDescription(
			"Show the settings, the state of the Gemini CLI and the credential, models, recent threads and "+
				"statistics. Calls no model."),
		effects("Gemini status", true, false, true, false),
	)
	return declare(declaration, func(ctx context.Context, _ struct{}) (any, *fault.Error) {
		return s.Report(ctx), nil
	})
}

func (s *Server) toggleAutoConsult() tool {
	type arguments struct {
		Enable *bool `json:"enable"`
	}
	declaration := mcp.NewTool("toggle_gemini_auto_consult",
		mcp.WithDescription("Turn automatic second opinions on or off for this project."),
		effects("Toggle automatic consultation", false, false, false, false),
		boolArgument("enable", "Leave out to flip."),
	)
	return declare(declaration, func(ctx context.Context, args arguments) (any, *fault.Error) {
		toggle, err := s.Workspace.SetAutoConsult(ctx, args.Enable)
		if err != nil {
			return failed(err)
		}
		return toggle, nil
	})
}

func (s *Server) clearHistory() tool {
	type arguments struct {
		Thread string `json:"thread"`
	}
	type result struct {
		Status  string   `json:"status"`
		Cleared int      `json:"cleared_entries"`
		Notes   []string `json:"notes,omitempty"`
	}
	declaration := mcp.NewTool("clear_gemini_history",
		mcp.WithDescription("Erase what Gemini remembers of this server's conversation, or of one named thread."),
		effects("Clear Gemini history", false, true, true, false),
		stringArgument("thread", "The thread to erase. Leave out for the default and automatic conversations."),
	)
	return declare(declaration, func(ctx context.Context, args arguments) (any, *fault.Error) {
		cleared, err := s.Service.Clear(ctx, args.Thread)
		if err != nil {
			return failed(err)
		}
		return result{"success", cleared, s.Service.Store().Notices()}, nil
	})
}

func (s *Server) generateImage() tool {
	declaration := mcp.NewTool("generate_image",
		mcp.WithDescription("Have Gemini make an image. It is saved as a new file, whose path is returned."),
		effects("Generate an image", false, false, false, true),
		stringArgument("prompt", "What the image shows.", mcp.Required()),
		stringArgument("style", "Such as photograph, watercolour or line diagram."),
		mcp.WithNumber("temperature", mcp.Min(0), mcp.Max(2), mcp.Description("Higher is more varied.")),
	)
	return declare(declaration, func(ctx context.Context, request consult.ImageRequest) (any, *fault.Error) {
		request.Progress = progress(ctx)
		image := s.Service.GenerateImage(ctx, request)
		return image, image.Error
	})
}
