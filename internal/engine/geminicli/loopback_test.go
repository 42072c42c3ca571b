package geminicli

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPanicReachesALogOfWarnings(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})))

	server := loopback{handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("oops") })}
	defer server.close()
	address, err := server.url()
	if err != nil {
		t.Fatal(err)
	}
	if response, err := http.Get(address); err == nil {
		response.Body.Close()
	}
	if logged, _ := os.ReadFile(log.Name()); !strings.Contains(string(logged), "oops") {
		t.Errorf("the log holds %q", logged)
	}
}
