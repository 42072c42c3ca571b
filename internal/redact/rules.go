package redact

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A rule finds one kind of secret at its keywords, by read or readAll.
type rule struct {
	id       string
	rank     rank
	keywords []string // in any case
	read     reader
	// readAll finds every secret of a text that holds a keyword.
	readAll func(input string) []span
}

// A reader finds the secret at one keyword. Unless it finds one, it looks only a
// bounded way from there, so that a scan takes linear time.
type reader func(input string, keyword span) (span, bool)

// A trigger is one keyword of one rule.
type trigger struct {
	keyword string
	rule    int
}

// triggers are filed under their first two characters, so that one pass finds all.
var triggers = sync.OnceValue(func() *[1 << 10][]trigger {
	var table [1 << 10][]trigger
	for i, r := range rules() {
		for _, keyword := range r.keywords {
			table[slot(keyword)] = append(table[slot(keyword)], trigger{keyword, i})
		}
	}
	return &table
})

// slot is alike for both cases of a letter.
func slot(s string) int { return int(s[0]&31)<<5 | int(s[1]&31) }

// findByRules returns what our own rules find in text.
func findByRules(ctx context.Context, input string) (found []secret) {
	table, all := triggers(), rules()
	done := make([]int, len(all)) // where each rule's last secret ended
	for at := range len(input) - 1 {
		for _, t := range table[slot(input[at:])] {
			if at < done[t.rule] || !strings.EqualFold(ahead(input, at, len(t.keyword)), t.keyword) {
				continue
			}
			if ctx.Err() != nil {
				return nil
			}
			r := &all[t.rule]
			if r.readAll != nil {
				for _, where := range r.readAll(input) {
					found = append(found, r.secret(input, where))
				}
				done[t.rule] = len(input)
			} else if where, ok := r.read(input, span{at, at + len(t.keyword)}); ok {
				found = append(found, r.secret(input, where))
				done[t.rule] = where.end
			}
		}
	}
	return found
}

func (r *rule) secret(input string, where span) secret {
	if r.rank == rankLookalike && isSample(where.in(input)) {
		return secret{where, r.id, rankLikely}
	}
	return secret{where, r.id, r.rank}
}

// isSample reports whether a token was plainly typed for a manual or a test.
func isSample(token string) bool {
	return entropy(token) < 3 || text.Mentions(token, "example", "xxxxxx", "abcdefgh", "12345678")
}

func isRuleID(id string) bool {
	if id == literalRule || slices.ContainsFunc(rules(), func(r rule) bool { return r.id == id }) {
		return true
	}
	_, ok := detector().Config.Rules[id]
	return ok
}

// matching reads the last group of a regexp that starts at the keyword.
func matching(regex string) reader {
	pattern := regexp.MustCompile("^(?:" + regex + ")")
	return func(input string, keyword span) (span, bool) {
		groups := pattern.FindStringSubmatchIndex(ahead(input, keyword.start, maxValue))
		if groups == nil {
			return span{}, false
		}
		where := lastGroup(groups, keyword.start)
		if where.end == keyword.start+maxValue {
			where.end = skip(input, where.end, len(input), isName)
		}
		return where, !standsIn(where.in(input)) && !isReference(where.in(input))
	}
}

// atWordStart keeps read from a keyword inside a word, such as sk- in task-.
func atWordStart(read reader) reader {
	return func(input string, keyword span) (span, bool) {
		left := input[:keyword.start]
		if left != "" && isAlnum(left[len(left)-1]) && !hasAnySuffix(left, `\n`, `\r`, `\t`) {
			return span{}, false
		}
		return read(input, keyword)
	}
}

var rules = sync.OnceValue(func() []rule {
	// The commonest keys count by their prefix, whatever their length or entropy.
	lookalike := func(id string, read reader, keywords ...string) rule {
		return rule{id: id, read: read, keywords: keywords, rank: rankLookalike}
	}
	secretKinds := []string{"kind: secret", `kind: "secret"`, "kind: 'secret'", `kind":"secret"`, `kind": "secret"`}
	return append(commandRules(), []rule{
		lookalike("aws-access-token", atWordStart(matching(`(?:AKIA|ASIA)[A-Z0-9]{16}\b`)), "akia", "asia"),
		lookalike("gcp-api-key", matching(`AIza[\w-]{30,}`), "aiza"),
		lookalike("gcp-gemini-api", atWordStart(matching(`AQ\.Ab[\w-]{30,}`)), "aq.ab"),
		lookalike("google-oauth-token", matching(`ya29\.[\w.-]{30,}`), "ya29."),
		lookalike("google-refresh-token", atWordStart(matching(`1//0[\w-]{40,}`)), "1//0"),
		lookalike("google-client-secret", matching(`GOCSPX-[\w-]{24,}`), "gocspx-"),
		lookalike("anthropic-api-key", matching(`sk-ant-[a-z]{2,8}\d\d-[\w-]{20,}`), "sk-ant-"),
		lookalike("openai-api-key", matching(`sk-(?:proj|svcacct|admin)-[\w-]{32,}`), "sk-"),
		lookalike("openai-api-key", atWordStart(matching(`sk-[A-Za-z0-9]{32,}`)), "sk-"),
		lookalike("github-token", matching(`gh[opsur]_[A-Za-z0-9]{30,}`), "gho_", "ghp_", "ghs_", "ghu_", "ghr_"),
		lookalike("github-token", matching(`github_pat_\w{40,}`), "github_pat_"),
		{id: "private-key", keywords: []string{"private key"}, read: readPrivateKey, rank: rankPrivateKey},
		{id: "private-key", keywords: bareKeyKeywords(), read: readBareKey, rank: rankPrivateKey},
		{id: "url-password", keywords: []string{"://", `:\/\/`}, read: readURLPassword, rank: rankContext},
		{id: "authorization-header", keywords: []string{"authorization"}, read: readAuthorization, rank: rankContext},
		{id: "bearer-token", keywords: []string{"bearer "}, read: readBearer, rank: rankContext},
		{id: "session-cookie", keywords: []string{"sess", "sid=", "auth", "remember"}, read: readSessionCookie, rank: rankContext},
		{id: "password", keywords: []string{"@tcp("}, read: readDSNPassword, rank: rankContext},
		{id: "password", keywords: []string{"pass", "pw", "psw", "kennwort", "masterauth"}, read: named(passwordName), rank: rankContext},
		{id: "password", keywords: loginKeywords(), read: readLoginCall, rank: rankContext},
		{id: "url-signature", keywords: []string{"&sig="}, read: matching(`&sig=([\w%+/!-]{10,})`), rank: rankContext},
		{id: "env-secret", keywords: []string{"secret", "token", "key", "auth", "cred", "salt", "pepper", "psk", "passwords"}, read: named(secretName), rank: rankGeneric},
		{id: "generic-api-key", keywords: []string{"secret", "token", "key", "auth", "api", "pass"}, read: named(vagueName), rank: rankGeneric},
		{id: "kubernetes-secret", keywords: secretKinds, readAll: readSecretYAML, rank: rankGeneric},
		{id: "kubernetes-secret", keywords: secretKinds, readAll: readSecretFlow, rank: rankGeneric},
	}...)
})
