package transport

import "testing"

func TestAProxyIsReadOrRefused(t *testing.T) {
	for given, want := range map[string]string{
		"": "", "proxy:8080": "http://proxy:8080", "socks://proxy:1080": "socks5://proxy:1080",
		"socks4://proxy:1080": "refused", "http://[proxy": "refused",
	} {
		network := NetworkFrom(func(name string) string { return map[string]string{"ALL_PROXY": given}[name] })
		got := network.Proxy
		if _, err := network.Transport(true); err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
}
