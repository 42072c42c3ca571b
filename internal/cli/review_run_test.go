package cli

import (
	"context"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestASignalAfterTheReviewDoesNotOpenTheGate(t *testing.T) {
	result := testbed.Decode[report.Report](t, `{"findings":[{"path":"a.go","line":1,"severity":"high"}]}`)
	signalled, cancel := context.WithCancel(t.Context())
	cancel()
	r := &reviewRun{app: &app{}, format: "text", failOn: "high"}
	if code := exit(r.finish(signalled, &result, nil)); code != exitFindings {
		t.Errorf("the exit code is %d, want %d", code, exitFindings)
	}
}
