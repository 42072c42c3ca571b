package mcpserver

// A StopHook answers the Stop event of Claude Code.
type StopHook interface{}

func (s *Server) onClaudeStop() []tool { return nil }
