package cli

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/engine/provider"
)

func TestAProvidersProxy(t *testing.T) {
	const proxy = "http://proxy.invalid:3128"
	for _, tt := range []struct{ variable, value, address, want string }{
		{"HTTPS_PROXY", proxy, "http://box.invalid", ""},
		{"https_proxy", proxy, "HTTP://box.invalid", ""},
		{"HTTPS_PROXY", proxy, "https://box.invalid", proxy},
		{"HTTP_PROXY", proxy, "http://box.invalid", proxy},
		{"ALL_PROXY", proxy, "http://box.invalid", proxy},
		{"HTTPS_PROXY", "${HTTPS_PROXY}", "https://box.invalid", ""},
	} {
		for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"} {
			t.Setenv(name, "")
			t.Setenv(strings.ToLower(name), "")
		}
		t.Setenv(tt.variable, tt.value)
		if got := networkFor(provider.Provider{Provider: config.Provider{BaseURL: tt.address}}).Proxy; got != tt.want {
			t.Errorf("%+v gives %q", tt, got)
		}
	}
}
