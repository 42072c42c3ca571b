package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// A Network is how this machine reaches the outside, in the variables that Node.js reads.
type Network struct {
	Proxy, NoProxy    string
	ExtraCertificates string // a file
	TrustAny          bool
}

// NetworkFrom reads the variables as the Gemini CLI does: one proxy serves both schemes.
// It gives the proxy's address a scheme that both Go and Node.js know.
func NetworkFrom(getenv func(string) string) Network {
	proxy := cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy"), getenv("HTTP_PROXY"), getenv("http_proxy"),
		getenv("ALL_PROXY"), getenv("all_proxy"))
	if address, ok := strings.CutPrefix(proxy, "socks://"); ok {
		proxy = "socks5://" + address
	}
	if proxy != "" && !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	return Network{
		Proxy:             proxy,
		NoProxy:           cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
		ExtraCertificates: getenv("NODE_EXTRA_CA_CERTS"),
		TrustAny:          getenv("NODE_TLS_REJECT_UNAUTHORIZED") == "0",
	}
}

// Transport returns a pool of connections through the network. It refuses a proxy that cannot be used, which
// httpproxy would pass over in silence. Only our own requests can use SOCKS5, and the Gemini CLI's cannot.
func (n Network) Transport(allowSOCKS bool) (*http.Transport, error) {
	const hint = "write HTTPS_PROXY as http://HOST:PORT, and percent-encode its password"
	switch proxy, err := url.Parse(n.Proxy); {
	case n.Proxy == "":
	case err != nil || proxy.Host == "":
		return nil, fault.New(fault.BadSettings, "the proxy's address cannot be read", hint)
	case proxy.Scheme == "http", proxy.Scheme == "https", allowSOCKS && strings.HasPrefix(proxy.Scheme, "socks5"):
	default:
		return nil, fault.New(fault.BadSettings,
			"a "+proxy.Scheme+" proxy cannot be used: HTTP ones can, and SOCKS5 with an API key or Vertex AI", hint)
	}
	proxy := (&httpproxy.Config{HTTPProxy: n.Proxy, HTTPSProxy: n.Proxy, NoProxy: n.NoProxy}).ProxyFunc()
	pool := http.DefaultTransport.(*http.Transport).Clone()
	pool.Proxy = func(request *http.Request) (*url.URL, error) { return proxy(request.URL) }
	pool.MaxIdleConnsPerHost = 16
	pool.TLSClientConfig = &tls.Config{InsecureSkipVerify: n.TrustAny}
	// Like Node.js, ignore a file that cannot be read. If a TLS handshake then fails, its hint names the variable.
	if extra, err := os.ReadFile(n.ExtraCertificates); err == nil {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("reading the system's certificates: %w", err)
		}
		roots.AppendCertsFromPEM(extra)
		pool.TLSClientConfig.RootCAs = roots
	}
	return pool, nil
}
