package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/config"
	"github.com/pelletier/go-toml/v2"
)

// A rule finds one kind of secret near its keywords, by Regex, read or readAll.
// The exported fields are those of betterleaks' rule file.
type rule struct {
	ID          string
	Keywords    []string
	Regex       string
	SecretGroup int
	Filter      string // an expression that is true of a false alarm
	Path        string
	SkipReport  bool

	rank rank
	// read finds the secret at a keyword without a regexp.
	read func(text string, keyword span) (span, bool)
	// readAll finds every secret of a text that holds a keyword.
	readAll func(text string) []span
	// excuse, if set, is true of a match of Regex that is no secret.
	excuse func(secret string) bool
	// gate, if set, is a cheap first test of whether Regex is worth running.
	gate func(text string, keyword span) bool

	shape   func() *shape
	pattern func() *regexp.Regexp
	filters []filter
}

type ruleSet struct {
	rules    []*rule
	keywords *automaton
	ids      map[string]bool
}

// loadRules reads betterleaks' embedded rule file. Its own loader and detector
// would parse every regexp first, and then run each over the whole text.
var loadRules = sync.OnceValue(func() *ruleSet {
	var file struct {
		Filter string
		Rules  []*rule
	}
	if err := toml.Unmarshal([]byte(config.DefaultConfig), &file); err != nil {
		panic(fmt.Errorf("embedded rules: %w", err))
	}
	set := &ruleSet{ids: map[string]bool{literalRule: true}}
	common := newFilter(file.Filter)
	for _, r := range slices.DeleteFunc(file.Rules, unused) {
		r.rank, r.filters = rankProvider, []filter{common}
		if r.ID == "generic-api-key" || r.ID == "aws-secret-access-key" { // both take any key, token or secret
			r.rank, r.gate, r.excuse = rankGeneric, assignsToken, isKeyName
		}
		set.rules = append(set.rules, r)
	}
	set.rules = append(set.rules, ownRules()...)
	for _, r := range set.rules {
		set.ids[r.ID] = true
		r.shape = sync.OnceValue(func() *shape { return shapeOf(r.Regex, r.Keywords) })
		r.pattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(r.Regex) })
		if r.Filter != "" {
			r.filters = append(r.filters, newFilter(r.Filter))
		}
	}
	set.keywords = newAutomaton(set.rules)
	return set
})

// unused reports whether a rule of betterleaks is left out.
func unused(r *rule) bool {
	switch r.ID {
	case "private-key", "gcp-service-account", "generic-password", "generic-credential-uri":
		// Ours also find a key without its end and a URL of any scheme, and
		// tell code from a password without a file name.
		return true
	}
	if r.SkipReport {
		// One part of a credential. We replace each secret part even when it is
		// alone, and leave the ids and host names.
		return !slices.ContainsFunc([]string{"secret", "passphrase", "security-token", "consumer-key"},
			func(part string) bool { return strings.Contains(r.ID, part) })
	}
	return r.Path != "" // text comes without a file name
}

func ownRules() []*rule {
	// The commonest keys count by their prefix, whatever their length or entropy.
	lookalike := func(id, regex string, keywords ...string) *rule {
		return &rule{ID: id, Regex: regex, Keywords: keywords, rank: rankLookalike}
	}
	password := func(regex string, keywords ...string) *rule {
		return &rule{ID: "password", Regex: regex, Keywords: keywords, rank: rankContext, excuse: standsIn}
	}
	return []*rule{
		lookalike("aws-access-token", `(?:\b|\\[nrt]|_)((?:AKIA|ASIA)[A-Z0-9]{16})\b`, "akia", "asia"),
		lookalike("gcp-api-key", `AIza[\w-]{30,}`, "aiza"),
		lookalike("gcp-gemini-api", `\bAQ\.Ab[\w-]{30,}`, "aq.ab"),
		lookalike("google-oauth-token", `ya29\.[\w.-]{30,}`, "ya29."),
		lookalike("google-refresh-token", `\b1//0[\w-]{40,}`, "1//0"),
		lookalike("google-client-secret", `GOCSPX-[\w-]{24,}`, "gocspx-"),
		lookalike("anthropic-api-key", `sk-ant-[a-z]{2,8}\d\d-[\w-]{20,}`, "sk-ant-"),
		lookalike("openai-api-key", `sk-(?:proj|svcacct|admin)-[\w-]{32,}`, "sk-proj-", "sk-svcacct-", "sk-admin-"),
		lookalike("openai-api-key", `\bsk-[A-Za-z0-9]{32,}`, "sk-"),
		lookalike("github-token", `gh[opsur]_[A-Za-z0-9]{30,}`, "gho_", "ghp_", "ghs_", "ghu_", "ghr_"),
		lookalike("github-token", `github_pat_\w{40,}`, "github_pat_"),
		{ID: "private-key", Keywords: []string{"private key"}, read: readPrivateKey, rank: rankPrivateKey},
		{ID: "private-key", Keywords: bareKeyKeywords(), read: readBareKey, rank: rankPrivateKey},
		{ID: "url-password", Keywords: []string{"://", `:\/\/`}, read: readURLPassword, rank: rankContext},
		{ID: "authorization-header", Keywords: []string{"authorization"}, read: readAuthorization, rank: rankContext},
		{ID: "bearer-token", Keywords: []string{"bearer "}, read: readBearer, rank: rankContext},
		{
			ID: "password", read: readPassword, rank: rankContext,
			Keywords: []string{"password", "passwd", "passphrase", "requirepass", "_pass", "_pwd", ";pwd", "_psw", "_pw", "-pw", ".pw"},
		},
		password(`(?i)\b(?:log_?in|authenticate|basicauth|auth ?= ?)\([^,()\r\n]{1,80}, ?["']([^"'\s${<]{4,80})["']\)`,
			"login(", "log_in(", "authenticate(", "basicauth(", "auth=(", "auth = (", "auth= (", "auth =("),
		password(`(?:IDENTIFIED BY|' identified by) '([^'\r\n]{4,80})'`, "identified by '"),
		password(`:([^\s"'\x60:]{4,80})@tcp\(`, "@tcp("),
		password(`oracle:thin:\w{1,40}/([^\s"'@]{4,80})@`, "oracle:thin:"),
		password(`\bmysql(?:dump)? (?:-[^\r\n|;&]{0,120} )?-p["']?([^\s"'\x60:;]{4,80})(?:[\s"'\x60;]|$)`, "mysql -", "mysqldump -"),
		password(`(?:docker login|sshpass) (?:[^\r\n|;&]{0,120} )??-p ?["']?([^\s"'\x60-][^\s"'\x60]{3,80})`, "docker login ", "sshpass "),
		{
			ID: "env-secret", read: readNamedSecret, rank: rankGeneric,
			Keywords: []string{"secret", "secret_key", "secret-key", "secretkey", "secret_key_base", "token", "api_key", "apikey", "access_key"},
		},
		{
			ID: "kubernetes-secret", readAll: readSecretYAML, rank: rankGeneric,
			Keywords: []string{"kind: secret", `kind: "secret"`, "kind: 'secret'"},
		},
		{ID: "kubernetes-secret", readAll: readSecretJSON, rank: rankGeneric, Keywords: []string{`"kind":"secret"`, `"kind": "secret"`}},
	}
}
