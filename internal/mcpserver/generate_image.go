package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
)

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
