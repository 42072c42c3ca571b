package redact

import (
	"fmt"
	"strings"
	"testing"
)

func BenchmarkQuestion(b *testing.B) {
	r := New(randomText(1, 39))
	r.Warm()
	for b.Loop() {
		r.Redact("Should the API key and the auth token live in the same cache, or is that a risk?")
	}
}

func BenchmarkRedact(b *testing.B) {
	var lockFile strings.Builder
	for n := range uint64(5000) {
		fmt.Fprintf(
			&lockFile, "\"node_modules/p%d\": {\n  \"resolved\": \"https://example.com/p%[1]d.tgz\",\n"+
				"  \"integrity\": \"sha512-%s==\"\n},\n", n, randomText(n, 86))
	}
	code := standardLibrary(b)[:1<<20]
	inputs := []struct{ name, unit string }{
		{"code", code},
		{"code with a secret", "ghp_" + randomText(1, 36) + "\n" + code},
		{"prose", "The key question is whether a user with a token may access the API, and how we keep that secret.\n"},
		{"lock file", lockFile.String()},
		{"one line", strings.ReplaceAll(code, "\n", " ")},
		{"base64", randomText(1, 1<<20)},
		{"key", "key"},
		{"key=", "key=1"},
		{"password=", "password="},
		{"secret", "secret "},
		{"manifests", "kind: Secret\ndata:\n  a: YWJjZA==\n---\n"},
		{"bearer", "bearer "},
		{"url", "://"},
		{"logins", `login("a1b2c3", `},
		{"commands", "mysql "},
		{"quotes", `token "`},
		{"percent", "%2541"},
		{"curl", "curl -u "},
		{"markers", begin + end},
		{"tokens", "ghp_" + randomText(1, 36) + " "},
		{"generic keys", "key=" + randomText(10, 32) + " "},
		{"private keys", begin + "\n" + strings.Join(keyBody(), "\n") + "\n"},
	}
	r := New(randomText(2, 39))
	for _, in := range inputs {
		for _, mb := range []int{1, 20} {
			b.Run(fmt.Sprintf("%s/%dMB", in.name, mb), func(b *testing.B) {
				text := strings.Repeat(in.unit, mb<<20/len(in.unit)+1)[:mb<<20]
				b.SetBytes(int64(len(text)))
				r.Warm()
				for b.Loop() {
					r.Redact(text)
				}
			})
		}
	}
}
