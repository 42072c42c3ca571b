package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// minuteQuota is the reply once a free key has made as many calls in a minute as it may.
func minuteQuota(calls int, wait time.Duration) standin.Reply {
	limit := fmt.Sprintf(`{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":`+
		`[{"quotaId":"GenerateRequestsPerMinutePerProjectPerModel-FreeTier","quotaValue":"%d"}]}`, calls)
	return standin.Fail(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED",
		fmt.Sprintf("You exceeded your current quota. Please retry in %v.", wait), limit, retryInfo(wait))
}

// throttle is the reply that asks the caller to come back after wait.
func throttle(wait time.Duration) standin.Reply {
	return standin.Fail(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", "Resource has been exhausted.",
		retryInfo(wait))
}

func retryInfo(wait time.Duration) string {
	return fmt.Sprintf(`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"%gs"}`, wait.Seconds())
}

// workDirs lists the Gemini CLI's private folders in a bed.
func workDirs(b *testbed.Bed) []string {
	dirs, _ := filepath.Glob(filepath.Join(b.Temp, "gemini-consult-room-*")) // the pattern is well formed
	return dirs
}

// filesHolding lists the files in a bed's home, state and temporary folders that hold text.
func filesHolding(b *testbed.Bed, text string) []string {
	var found []string
	for _, dir := range []string{b.Home, b.State, b.Temp} {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				found = append(found, path)
			}
			return nil
		})
	}
	return found
}
