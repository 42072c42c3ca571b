package testbed

import (
	"io"
	"net/http"
	"regexp"
	"strings"
)

// A Server is gemini-consult in HTTP mode.
type Server struct {
	*Client // for its process and its log
	URL     string
}

// HTTP starts gemini-consult on a free port, unless args name one.
func (b *Bed) HTTP(args ...string) *Server {
	b.T.Helper()
	s := &Server{Client: Connect(b.T, b.Command(append([]string{"--port", "0"}, args...)...))}
	b.T.Cleanup(s.Stop)
	listening := regexp.MustCompile(`listening on (\S+)\n`)
	Eventually(b.T, "the server listens", func() bool {
		select {
		case <-s.ended:
			b.T.Fatalf("the server ended:\n%s", s.Stderr())
		default:
		}
		return listening.MatchString(s.Stderr())
	})
	s.URL = listening.FindStringSubmatch(s.Stderr())[1]
	return s
}

// Stop interrupts the server and waits for it to exit.
func (s *Server) Stop() {
	_ = s.Cmd.Cancel() // it may have ended
	s.Close()
}

// Post sends JSON to a path. headers alternate names and values. It may be called from any goroutine.
func (s *Server) Post(path, args string, headers ...string) (status int, body string) {
	s.t.Helper()
	request, _ := http.NewRequest(http.MethodPost, s.URL+path, strings.NewReader(args)) // the URL is ours
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Client{Timeout: Patience}).Do(request)
	if err != nil {
		s.t.Error(err)
		return 0, ""
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Error(err)
	}
	return response.StatusCode, string(data)
}
