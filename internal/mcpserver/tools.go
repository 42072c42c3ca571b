package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// declareTools returns every tool that the options allow.
func (s *Server) declareTools() []tool {
	root := stringArgument("root", "The path of a git worktree of the project, to read in place of the current one.")
	tools := []tool{
		newTool("consult_gemini", s.consult,
			"Get a second opinion from Gemini. It may read the project, but edits and runs nothing, and does not see "+
				"this conversation. Secrets are redacted.",
			effects("Consult Gemini", readOnly|openWorld),
			stringArgument("query", "The question.", mcp.Required()),
			stringArgument("context", "Background: constraints, errors, what was tried."),
			stringArgument("position", "Your own answer, for Gemini to agree or disagree with."),
			listArgument("files",
				"Project files, path:10-40, folders or globs to attach. Name images and PDFs one by one."),
			boolArgument("comparison_mode", "Also return a structured synthesis.", mcp.DefaultBool(true)),
			boolArgument("blind", "Gemini answers before it sees your position or the history, then compares."),
			stringArgument("mode", "The kind of help; opinion by default.", mcp.Enum(consult.Modes(s.Settings)...)),
			stringArgument("thinking", "How hard to think; each mode has a default.", mcp.Enum(llm.Efforts()...)),
			stringArgument("model", "flash, pro, or a model from gemini_status."),
			listArgument("models", "2 to 5 models that answer separately; the first then compares the answers."),
			boolArgument("web_search", "Search the web and return sources, instead of exploring the project."),
			stringArgument("search_from", "Search only pages from this date on: YYYY-MM-DD."),
			stringArgument("search_to", "Search only pages up to this date."),
			stringArgument("cache_ttl",
				"Have Google keep the thread's files this long, such as 30m. Billed by the hour."),
			stringArgument("thread", "Name of a conversation that lasts across restarts."),
			stringArgument("branch_from", "A consultation_id to continue from, leaving its conversation as it is."),
			root,
			boolArgument("force", "Consult even if consultations are disabled. Use only if the user asks.",
				mcp.DefaultBool(false)),
			alwaysLoaded,
		),
		newTool("gemini_status", s.status,
			"Show the settings, the state of the Gemini CLI and the credential, models, recent threads and "+
				"statistics. Calls no model.",
			effects("Gemini status", readOnly|idempotent),
		),
		newTool("toggle_gemini_auto_consult", s.toggle,
			"Turn automatic second opinions on or off for this project.",
			effects("Toggle automatic consultation", 0),
			boolArgument("enable", "Leave out to flip."),
		),
		newTool("clear_gemini_history", s.clear,
			"Erase what Gemini remembers of this server's conversation, or of one named thread.",
			effects("Clear Gemini history", destructive|idempotent),
			stringArgument("thread", "The thread to erase. Leave out for the default and automatic conversations."),
		),
		newTool("review_changes", s.review,
			"Have Gemini review the project's git changes for bugs: by default all uncommitted work. "+
				"It reads the diff itself. Findings are opinions: check each before acting.",
			effects("Review changes with Gemini", readOnly|openWorld),
			stringArgument("base", "Review the commits since this branch or commit instead."),
			boolArgument("staged", "Review only what is staged."),
			listArgument("paths", "Only these files or folders."),
			stringArgument("focus", "What the change is for, or what to look at most."),
			stringArgument("model", "flash, pro or a model's name."),
			listArgument("models", "2 to 5 models, to merge their findings."),
			boolArgument("full", "Review every file again, and forget earlier findings."),
			listArgument("dismiss", "Ids of earlier findings that are wrong."),
			root,
		),
	}
	if s.Settings.ImageTool.Value {
		tools = append(tools, newTool("generate_image", s.generateImage,
			"Have Gemini make an image. It is saved as a new file, whose path is returned.",
			effects("Generate an image", openWorld),
			stringArgument("prompt", "What the image shows.", mcp.Required()),
			stringArgument("style", "Such as photograph, watercolour or line diagram."),
			mcp.WithNumber("temperature", mcp.Min(0), mcp.Max(2), mcp.Description("Higher is more varied.")),
		))
	}
	if s.Hook != nil {
		tools = append(tools, s.hookTools()...)
	}
	return tools
}

func (s *Server) consult(ctx context.Context, request consult.Request) (any, error) {
	request.Progress = progress(ctx)
	result := s.Consult(ctx, request)
	if result.Status == "error" {
		return result, result.Error
	}
	return result, nil
}

func (s *Server) status(ctx context.Context, _ struct{}) (any, error) {
	return s.Report(ctx), nil
}

type toggleArguments struct {
	Enable *bool `json:"enable"`
}

func (s *Server) toggle(ctx context.Context, args toggleArguments) (any, error) {
	toggle, err := s.Workspace.SetAutoConsult(ctx, args.Enable)
	if err != nil {
		return nil, err
	}
	return toggle, nil
}

type clearArguments struct {
	Thread string `json:"thread"`
}

type clearResult struct {
	Status  string   `json:"status"`
	Cleared int      `json:"cleared_entries"`
	Notes   []string `json:"notes,omitempty"`
}

func (s *Server) clear(ctx context.Context, args clearArguments) (any, error) {
	cleared, err := s.Clear(ctx, args.Thread)
	if err != nil {
		return nil, err
	}
	return clearResult{"success", cleared, s.Store().Notices()}, nil
}

func (s *Server) generateImage(ctx context.Context, request consult.ImageRequest) (any, error) {
	request.Progress = progress(ctx)
	image := s.GenerateImage(ctx, request)
	if image.Error != nil {
		return image, image.Error
	}
	return image, nil
}
