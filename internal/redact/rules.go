package redact

import (
	"context"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A rule finds one kind of secret by reading the text at each of its keywords.
type rule struct {
	id   string
	rank rank
	read reader
}

// A reader finds the secret at one keyword. Unless it finds one, it reads only a
// limited number of bytes, so that a scan takes linear time.
type reader func(input string, keyword span) (span, bool)

// findByRules returns what our own rules find in input.
func findByRules(ctx context.Context, input string) (found []secret) {
	done := map[*rule]int{} // where each rule's last secret ended
	for r, keyword := range rules().in(input) {
		if ctx.Err() != nil {
			return nil
		}
		if keyword.start < done[r] {
			continue
		}
		if where, ok := r.read(input, keyword); ok {
			rank := r.rank
			if rank == rankLookalike && isSample(where.in(input)) {
				rank = rankLikely
			}
			found, done[r] = append(found, secret{where, r.id, rank}), where.end
		}
	}
	return found
}

// isSample reports whether a token was plainly typed for a manual or a test.
func isSample(token string) bool {
	return entropy(token) < 3 || text.Mentions(token, "example", "xxxxxx", "abcdefgh", "12345678")
}

func isRuleID(id string) bool {
	return id == literalRule || id == kubernetesRule ||
		slices.Contains(rules().ids, id) || slices.Contains(providerRules().ids, id)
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

// atWordStart makes read ignore a keyword inside a word, such as sk- in task-.
func atWordStart(read reader) reader {
	return func(input string, keyword span) (span, bool) {
		left := input[:keyword.start]
		if left != "" && isAlnum(left[len(left)-1]) && !hasAnySuffix(left, `\n`, `\r`, `\t`) {
			return span{}, false
		}
		return read(input, keyword)
	}
}

var rules = sync.OnceValue(func() *ruleSet[rule] {
	var set ruleSet[rule]
	add := func(id string, rank rank, read reader, keywords ...string) {
		set.add(id, rule{id, rank, read}, keywords)
	}
	addCommandRules(func(regex string, keywords ...string) {
		add("password", rankContext, atWordStart(matching(regex)), keywords...)
	})
	// The commonest keys count by their prefix, whatever their length or entropy.
	lookalike := func(id, regex string, keywords ...string) { add(id, rankLookalike, matching(regex), keywords...) }
	add("aws-access-token", rankLookalike, atWordStart(matching(`(?:AKIA|ASIA)[A-Z0-9]{16}\b`)), "akia", "asia")
	lookalike("gcp-api-key", `AIza[\w-]{30,}`, "aiza")
	lookalike("gcp-gemini-api", `AQ\.Ab[\w-]{30,}`, "aq.ab")
	lookalike("google-oauth-token", `ya29\.[\w.-]{30,}`, "ya29.")
	add("google-refresh-token", rankLookalike, atWordStart(matching(`1//0[\w-]{40,}`)), "1//0")
	lookalike("google-client-secret", `GOCSPX-[\w-]{24,}`, "gocspx-")
	lookalike("anthropic-api-key", `sk-ant-[a-z]{2,8}\d\d-[\w-]{20,}`, "sk-ant-")
	lookalike("openai-api-key", `sk-(?:proj|svcacct|admin)-[\w-]{32,}`, "sk-")
	add("openai-api-key", rankLookalike, atWordStart(matching(`sk-[A-Za-z0-9]{32,}`)), "sk-")
	lookalike("github-token", `gh[opsur]_[A-Za-z0-9]{30,}|github_pat_\w{40,}`,
		"gho_", "ghp_", "ghs_", "ghu_", "ghr_", "github_pat_")
	add(keyRule, rankPrivateKey, readPrivateKey, "private key")
	add("url-password", rankContext, readURLPassword, "://", `:\/\/`)
	add("authorization-header", rankContext, readAuthorization, "authorization")
	add("bearer-token", rankContext, readBearer, "bearer ")
	add("session-cookie", rankContext, readSessionCookie, "sess", "sid=", "auth", "remember")
	add("password", rankContext, readDSNPassword, "@tcp(")
	add("password", rankContext, named(passwordName), "pass", "pw", "psw", "kennwort", "masterauth")
	add("password", rankContext, readLoginCall, loginKeywords...)
	add("url-signature", rankContext, matching(`&sig=([\w%+/!-]{10,})`), "&sig=")
	add("env-secret", rankGeneric, named(secretName),
		"secret", "token", "key", "auth", "cred", "salt", "pepper", "psk", "passwords")
	add("generic-api-key", rankGeneric, named(vagueName), "secret", "token", "key", "auth", "api", "pass")
	return &set
})

// A ruleSet finds the keywords of many rules in one pass over a text. It files
// each keyword under its first two characters.
type ruleSet[R any] struct {
	ids   []string
	slots [1 << 10][]trigger[R]
}

// A trigger is one keyword of one rule.
type trigger[R any] struct {
	keyword string
	rule    *R
}

// slot returns the index for the first two characters of s, ignoring case.
func slot(s string) int { return int(s[0]&31)<<5 | int(s[1]&31) }

func (set *ruleSet[R]) add(id string, rule R, keywords []string) {
	set.ids = append(set.ids, id)
	for _, keyword := range keywords {
		set.slots[slot(keyword)] = append(set.slots[slot(keyword)], trigger[R]{keyword, &rule})
	}
}

// in yields the rule and the place of each keyword in input, in any case.
func (set *ruleSet[R]) in(input string) iter.Seq2[*R, span] {
	return func(yield func(*R, span) bool) {
		for at := range len(input) - 1 {
			for _, t := range set.slots[slot(input[at:])] {
				end := min(len(input), at+len(t.keyword))
				if strings.EqualFold(input[at:end], t.keyword) && !yield(t.rule, span{at, end}) {
					return
				}
			}
		}
	}
}
