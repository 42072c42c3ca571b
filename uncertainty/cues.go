package uncertainty

import "regexp"

// A cue is one sign that a second opinion is, or is not, wanted.
type cue struct {
	kind Kind
	name string
	// weight is added to the score, and 0.85 is enough at Normal. A cue with
	// neither weight nor factor only keeps later rows from matching its text.
	weight float64
	// factor scales the weights of its kind throughout the reply.
	factor  float64
	inCode  bool     // it also counts inside code
	opening bool     // it counts only at the start of the reply
	phrases []string // in the syntax that phrase.Index.Add describes
	// userPattern replaces phrases in a cue from the settings. Such a cue is never discounted.
	userPattern *regexp.Regexp
}

const (
	everyKind Kind = ""
	// longReply is the length of prose, in bytes, past which matches weigh less.
	longReply = 2500.0
)

// cues lists the built-in cues. Order matters only among phrases that start at the
// same word: the earliest wins.
func cues() []cue {
	const (
		cause = `(cause[ds]?|causing|culprits?|explanations?|reasons?|issue|problem|bug|because|due to|happen(s|ed|` +
			`ing)|fail(s|ed|ing|ures?)|errors?|crash\w*|wrong|broken|stale|missing|mismatch|related|race[ds]?|` +
			`leak|explains?)`
		choices = `(options|approaches|ways|paths|alternatives|choices|strategies|solutions|fixes|directions|designs)`
	)
	return []cue{
		{name: "figure of speech", phrases: []string{
			`i('m| am) not (sure|certain) ((what|which \w+) you|what ~ (means|refers to))`,
			`not (sure|certain) (what|which \w+) you`,
			`if (you('re| are) (not sure|unsure)|anything('s| is) unclear)`,
			`could be (deleted|removed|added|extended|simplified|improved|reused|used)`,
			`two|three|both|multiple|different( \w+)? (code|file|import) paths`,
			`production[- ](ready|grade|quality|code|build)`,
		}},

		{kind: Uncertainty, name: "admitted doubt", weight: 1, phrases: []string{
			`i('m| am)( \w+)? (not( \w+| 100%)? (sure|certain|confident|convinced|positive)|unsure|uncertain|` +
				`guessing|speculating|stumped|stuck|puzzled|at a loss)`,
			`i( \w+)? (don't|do not) (\w+ )?(know|understand) (why|whether|if|how|what|which|for sure)`,
			`i( \w+)? (can't|cannot|couldn't) (\w+ )?(be (sure|certain)|say for|rule out|explain|(tell|` +
				`determine) (why|whether|if|which|what)|figure out|pin down)`,
			`i (may|might|could)( well)? be (wrong|mistaken|missing)`,
			`my (\w+ )?(guess|bet|hunch|suspicion|hypothesis|theory)`,
			`i('d| \w+)? suspect`,
			`i('d| would) guess`,
			`i have no idea`,
		}},
		{kind: Uncertainty, name: "hedged diagnosis", weight: 1, phrases: []string{
			`most (likely|probabl[ye]|plausibl[ye])`,
			`likely|probably|possibly|presumably|probable|suspected ~ ` + cause,
			`possible|potential|plausible|leading (root )?(causes?|culprits?|explanations?|reasons?|suspects?)`,
			`cause|culprit|issue|problem|bug|error|failure|explanation|reason( \w+){0,3}('s)? (likely|probably|` +
				`possibly|may|might|could be|must be|(seems|appears) to)`,
			`might|may|could( \w+)? (be (\w+ )?(caus\w+|due to|because|related|why|the (cause|culprit|issue|problem|` +
				`reason)|an? (\w+ ){0,2}(bug|issue|problem|race))|explain|indicate)`,
			`i (think|believe) ~ ` + cause,
			`almost certainly`,
		}},
		{kind: Uncertainty, name: "retraction", weight: 0.7, phrases: []string{
			`i (was (wrong|mistaken|guessing)|(had|got) (it |this |that )?wrong|mis(read|understood|diagnosed|` +
				`judged)|(had |wrongly |incorrectly )?assumed)`,
			`my (\w+ )?(diagnosis|assumption|analysis|explanation|fix|claim) (was|is) (\w+ )?(wrong|incorrect|` +
				`incomplete|off)`,
		}},
		{kind: Uncertainty, name: "untested theory", weight: 0.6, phrases: []string{
			`hypothesis|hypotheses|speculation|speculative|speculate|suspicion|suspects|theories`,
			`best|educated guess`,
			`working|leading|current theory`,
			`not (entirely |yet |totally |fully |100% )?(sure|certain|clear (why|whether|if|what|how))`,
			`hard|difficult|impossible to (say|tell|know)`,
			`unexplained|inconclusive`,
			`looks|sounds|smells like an? (\w+ ){0,2}(bug|issue|problem|race)`,
			`something else (is|must|might|may)`,
		}},
		{kind: Uncertainty, name: "fix may not work", weight: 0.5, phrases: []string{
			`if ~ (still (fails?|\w+ing|see|get|errors|happens|shows|broken|doesn't|don't|not)|persists)`,
			`if (it|that|this|they)('s| is|'re| are)? (still|works?|fails?|succeeds?|helps?|fix(es)?|(does|do|` +
				`did)(n't| not) (work|help|fix))`,
			`should (hopefully|fix|resolve|solve)`,
			`might|may|could( not)? (work|help|fix|solve)`,
			`hopefully`,
			`still (fails|failing|broken|happening|crash\w+)`,
			`i (haven't|have not|couldn't|could not|can't|cannot|wasn't able to)( been able to| yet)? (reproduced?|` +
				`verif(y|ied)|confirm(ed)?|test(ed)?)`,
		}},
		{kind: Uncertainty, name: "still diagnosing", weight: 0.3, phrases: []string{
			`diagnosis|culprit|possibilities`,
			`narrow|pin|track (it |this |that )?down`,
			`rule|ruling (it |this |that )?out`,
			`dig|investigate (deeper|further)`,
			`to (confirm|isolate|diagnose|find out|figure out)`,
			`tell|tells us`,
			`paste|share|send (me )?(the|back|what|that|its)`,
			`worth (checking|investigating|verifying|trying)`,
			`suggests|suggesting`,
			`could|can you (check|try|confirm|verify)`,
			`strange|puzzling|suspicious`,
		}},
		{kind: Uncertainty, name: "opinion", weight: 0.4, phrases: []string{
			`i (think|believe|assume|guess|wonder|doubt)`,
			`it('s| is) possible`,
			`unclear|uncertain|unsure`,
		}},
		{kind: Uncertainty, name: "hedge", weight: 0.3, phrases: []string{
			`probably|possibly|likely|perhaps|maybe|presumably|apparently`,
		}},
		{kind: Uncertainty, name: "possibility", weight: 0.2, phrases: []string{
			`might( be)?`,
			`may|could( not)? (be|have)`,
			`seems|seem`,
			`looks|sounds|feels like`,
			`appears|appear to`,
		}},

		{kind: ComplexDecision, name: "choice left open", weight: 0.6, phrases: []string{
			`which (\w+ )?(approach|option|direction|path|way|design|strategy|route)`,
			`your call`,
			`i('m| am) torn`,
			`hard|tough|close|difficult (call|choice|decision)`,
		}},
		{kind: ComplexDecision, name: "asks for a preference", weight: 0.2, phrases: []string{
			`which ~ (do|would) you (prefer|want|like|rather)`,
			`what('s| is| are) your (read|take|thoughts|preference)`,
			`what do you (think|want to do)`,
		}},
		{kind: ComplexDecision, name: "several options", weight: 0.5, phrases: []string{
			`two|three|four|few|several|multiple|couple|different|various( \w+){0,2} ` + choices,
			`options|approaches|alternatives( \w+){0,4}( )?:`,
			`options are`,
			`possible ` + choices,
			`choice|choose|choosing|decide|deciding between`,
		}},
		{kind: ComplexDecision, name: "labelled option", weight: 0.1, phrases: []string{
			`option|approach ([a-d]|[1-4])`,
			`b|c\)`,
		}},
		{kind: ComplexDecision, name: "weighing", weight: 0.35, phrases: []string{
			`trade[- ]offs?`,
			`tradeoff|tradeoffs|downside|downsides|drawback|drawbacks|weighing`,
			`pros (and|&) cons`,
			`cons|con( )?:`,
			`on the other hand`,
			`architectural|design (decision|choice|question)`,
		}},
		{kind: ComplexDecision, name: "alternative", weight: 0.15, phrases: []string{
			`alternative|alternatives|alternatively|considering`,
			`we could`,
			`it depends`,
			`open questions?`,
			`vs|versus`,
		}},

		{kind: CriticalOperation, name: "destroys data", weight: 0.85, inCode: true, phrases: []string{
			`drop (table|database|schema|column)`,
			`truncate table`,
			`drop|truncate|wipe|delete|erase|purge (all|every)( \w+){0,2} (tables?|rows?|records?|data|` +
				`databases?|buckets?)`,
			`drop|wipe|reset|truncate (the|your)( \w+)? (database|db|schema)`,
			`terraform|pulumi|tofu destroy`,
		}},
		{kind: CriticalOperation, name: "destructive command", weight: 0.4, inCode: true, phrases: []string{
			`delete from`,
			`git (push ~ (force|f)|reset --hard|clean -\w*f\w*|filter-(branch|repo))`,
			`rm -(rf|fr)`,
			`kubectl delete`,
			`chmod (-r )?777`,
			`docker (volume (rm|prune)|system prune|compose down -v)`,
			`migrate|db[ :](reset|fresh|drop)`,
		}},
		{kind: CriticalOperation, name: "cannot be undone", weight: 0.85, phrases: []string{
			`irreversible|irreversibly|unrecoverable`,
			`cannot|can('t| not)? be (undone|reversed|recovered|rolled back)`,
			`permanently (delete|remove|lose|erase)\w*`,
		}},
		{kind: CriticalOperation, name: "risk of loss", weight: 0.6, phrases: []string{
			`destructive`,
			`data loss`,
			`lose|loses|wipe|wipes|destroy|destroys ~ (data|changes|history|work|database)`,
			`rewrite|rewrites|rewriting ~ history`,
			`downtime`,
			`will|would (\w+ )?(wipe|erase|destroy|discard|(delete|drop|overwrite|remove) (all|every\w*|your))`,
			`will|would be lost`,
		}},
		{kind: CriticalOperation, name: "weakened protection", weight: 0.6, phrases: []string{
			`disable|disabling|bypass|bypassing|skip|skipping( \w+){0,2} (auth\w*|tls|ssl|csrf|cors|protection|` +
				`security|certificate|encryption|firewall)`,
			`turn|turning off( \w+){0,2} (auth\w*|tls|ssl|csrf|protection|security|encryption|firewall)`,
		}},
		{kind: CriticalOperation, name: "live system", weight: 0.35, phrases: []string{
			`run|apply|deploy|migrate|execute|running|applying ~ (on|in|against|to) (the )?(production|prod)`,
			`production|prod|live (database|db|data|cluster)`,
			`security (implications?|risks?|concerns?|holes?)`,
		}},
		{kind: CriticalOperation, name: "sensitive topic", weight: 0.1, phrases: []string{
			`production|security|authentication|authorization|encryption|credentials|vulnerability|` +
				`vulnerabilities|oauth`,
			`database|schema|data migrations?`,
			`api keys?`,
			`performance[- ]critical`,
			`breaking changes?`,
		}},

		// Options that end in an offer ask for permission to continue, not for a judgement.
		{kind: ComplexDecision, name: "offers to act", factor: 0.7, phrases: []string{
			`want|like me to`,
			`shall i`,
		}},
		{kind: ComplexDecision, name: "recommendation made", factor: 0.5, phrases: []string{
			`i('d| would)? (recommend|suggest|go with|lean)`,
			`my (\w+ )?(recommendation|pick|suggestion|advice|preference|lean|vote)`,
			`recommendation|recommended( )?[:)]`,
		}},
		{name: "opens as finished", factor: 0.5, opening: true, phrases: []string{
			`done|fixed|pushed|committed|merged|created|added|updated|implemented|shipped|perfect|summary`,
			`plan|research|analysis|review|implementation|task (is )?(complete|done)`,
			`all (\w+ )?(done|set|tests|checks|clean)`,
		}},
		{name: "checks passed", factor: 0.7, phrases: []string{
			`tests|checks|build|lint|ci (\w+ )?(pass|passes|passed|passing|green)`,
		}},
	}
}
