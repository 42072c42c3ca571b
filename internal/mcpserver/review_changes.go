package mcpserver

func (s *Server) reviewChanges() []tool { return nil }
