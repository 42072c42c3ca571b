package complaint

import "strings"

// A sign is one way in which people say that work failed, or that it did not.
type sign struct {
	name string
	// prior is the weight that fitting starts from and pulls toward, so that
	// a sign which is rare in the data keeps a sensible weight.
	prior   float64
	opening bool // its phrases count only as the prompt's first words
	atEnd   bool // it also counts at the end of a long prompt
	// phrases are as phrase.Index.Add takes them. They see the text that
	// normalize returns, so "doesn't" is "does not" and marks stand apart.
	phrases []string
	// literals are looked for anywhere in the prompt, in lower case.
	literals []string
}

// These are parts of several phrases.
const (
	filler = `( (seem|seems|appear|to|be|been|being|get|getting|even|really|actually|quite|always|fully|yet|` +
		`\w+ly)){0,3}`
	fault = `(errors?|issues?|problems?|bugs?|failures?|warnings?|exceptions?|crash|[45]\d\d)`
)

// Signs with a negative prior come first, because the words that they match do not count for a later sign.
var signs = []sign{
	// Requests, praise and text that a program wrote.
	{name: "request", prior: -0.8, opening: true, phrases: []string{
		`add|create|implement|write|make|update|commit|push|review|merge|let|explain|continue|proceed|use|` +
			`read|plan|how|should|could|would`,
		`can (you|we)`,
		`i (want|would like|need)`,
	}},
	{name: "agrees", prior: -0.8, opening: true, phrases: []string{
		`yes|yeah|yep|yea|sure|great|perfect|thanks|nice|cool|awesome|good`,
	}},
	{name: "proposes", prior: -0.5, phrases: []string{
		`let us`, `should|could|can we`, `we (should|could|can)`, `what (if|about|do you think)`, `would (be|like)`,
	}},
	{name: "still wanted", prior: -1.5, phrases: []string{
		`still (need|needs|needed|want|valid|relevant|apply|applies|necessary|open|keep|use|work|works|think|` +
			`like|running)`,
		`should|can|could|would|will( \w+)? still`,
	}},
	{name: "works now", prior: -1, phrases: []string{
		`works|working|fixed|passing|passes (now|fine|great|perfectly)`,
		`that (worked|fixed it|did it)`,
		`no|without|zero( longer| more| any)? (errors?|warnings?|fail\w*|crash\w*|broken)`,
	}},
	{name: "looks for faults", prior: -0.5, phrases: []string{
		`check|look|scan|search|test for( \w+){1,2}`,
		`error (handling|handler|boundary|types?|codes?)`,
		`any (errors?|bugs?|failures?|warnings?)`,
	}},
	{name: "owns the mistake", prior: -1.5, phrases: []string{
		`my (bad|mistake|fault)`, `i was (wrong|\w+( at)? the wrong)`, `never mind`, `nevermind|nvm`,
	}},
	{name: "document", prior: -1.5, literals: []string{"\n# ", "\n## ", "\n### "}},
	{name: "generated", prior: -4, literals: []string{
		"\nimplement the following plan", "\nthis session is being continued", "\nbase directory for this skill",
		"\n<task-notification", "\n<teammate-message", "\n<command-name", "\nstop hook feedback",
	}},

	// Something does not work.
	{name: "does not work", prior: 3, atEnd: true, phrases: []string{
		`not|never` + filler + ` (work|works|working|worked|fixed|solved|resolved|help|helped|helping)`,
		`did|does not` + filler + ` (fix|solve|resolve|do (it|anything))`,
		`no (luck|dice|effect|difference|joy|improvement)`,
		`nothing( \w+)? (happens|happened|happening|changed|works|shows|showing|appears|loads)`,
		`does|did|doing nothing`,
		`stopped|stops working`,
		`none|neither( \w+){0,3} (work|works|worked)`,
	}},
	{name: "still fails", prior: 3, atEnd: true, phrases: []string{
		`still( \w+){0,2} (not|no|nothing|same|fail\w*|broken|wrong|missing|empty|blank|null|stuck|crash\w*|` +
			`happen\w*|occur\w*|hang\w*|slow|off|bad|red|too|` + fault + `)`,
		`still( be)? (get|gets|getting|got|see|seeing|shows?|showing|says|there|looks?|appears?|seems?|` +
			`having|gives?|returns?|throws?)`,
		`it|that|this|they( (is|are))? still`,
		`same( \w+)? (` + fault + `|behaviou?r)`,
		`persists|persisting`,
		`failed|fails|failing|broken|broke|crashed|error|red|wrong|happened|happening again`,
		`issue|bug|problem|error (is back|(that )?remains|is still)`,
	}},
	{name: "still", prior: 1.5, phrases: []string{`still`, `keeps \w+ing`}},
	{name: "does not happen", prior: 1.8, phrases: []string{
		`not|never` + filler + ` (show|shown|display|appear|render|load|open|start|updat|chang|sav|respond|` +
			`trigger|fir|build|compil|pass|connect|refresh|scroll|detect|recogni[sz]|appl|reflect|clear|pick|` +
			`align|cent[er]+|visibl|clickabl|happen|match|launch|play|redirect)(e|s|es|ed|ing|ied)?`,
		`i (do|did|can|am) not( \w+)? (see|seeing|find|hear)`,
		`can not (\w+ )?(see|click|open|scroll|log ?in|sign in|select|type|access|connect|run|start|load)`,
		`does|do|did not (seem|appear) to`,
		`now ~ (can|does|is|are|will) not`,
		`no longer`,
		`not ~ anymore`,
		`unable to`,
	}},
	{name: "states a lack", prior: 0.7, phrases: []string{
		`does|did|is|are|was|were|has|will not`,
		`there (is|are|was) (no|nothing)`,
	}},
	{name: "broken", prior: 2.2, phrases: []string{
		`broke|broken|bugged|buggy|busted|borked|regressed|crashed|crashes|crashing|hangs|hanging|hung|froze|` +
			`frozen|freezes|stuck|errored|erroring|panics|segfaults`,
		`messed|screwed|fucked up`,
		`we|you|that|this|it break`,
		`made|is|got|even|looks( it| things)? worse`,
		`infinite|endless (loop|spinner|redirect)`,
		`timed|times|timing out`,
	}},
	{name: "fails", prior: 1.8, phrases: []string{
		`failed|failing|fails|failure|failures`, `tests|test|build|ci|checks|lint fail`,
	}},
	{name: "checks fail", prior: 1, phrases: []string{
		`tests|test|build|ci|checks|lint|linter|pipeline|workflow|action|deploy|deployment|it|that|this( (is|` +
			`are|has|have|now|just)){0,2} (fail\w*|broke\w*|crash\w*|errored|red)`,
	}},
	{name: "meets an error", prior: 2.2, phrases: []string{
		`get|getting|got|gets|see|seeing|gives|gave|giving|throws|throwing|threw|shows|showing|hit|hitting|` +
			`having|returns|returned|received( \w+){0,3} ` + fault,
		`there (is|are|was|were)( \w+){0,3} ` + fault,
		`another|new|different|this|these|following( \w+)? (errors?|bugs?|exceptions?)`,
		`found|noticed|spotted( \w+){0,2} (bugs?|issues?|problems?)`,
	}},
	{name: "names a fault", prior: 0.7, phrases: []string{
		`error|errors|bug|exception|crash|regression|warning|warnings`,
	}},
	{name: "looks wrong", prior: 1.5, phrases: []string{
		`is|are|looks|look|seems|seem|feels( \w+){0,2} (off|weird|odd|strange|bad|ugly|terrible|awful|blank|` +
			`empty|gone|missing|duplicated|cropped|clipped|truncated|blurry|invisible|hidden|inconsistent|` +
			`reversed|inverted)`,
		`disappeared|disappears|vanished|flickers|flickering|overlaps|overlapping|overflows|overflowing|` +
			`misaligned|unreadable|glitchy|janky`,
		`cut off`,
		`blank|white|black|empty (page|screen)`,
	}},
	{name: "reports a trial", prior: 0.7, phrases: []string{
		`when|after i`,
		`i (just |have )?(tried|tested|ran|checked|refreshed|restarted|reloaded|clicked)`,
		`i (am |only |just )?(see|seeing|get|getting|got)`,
		`it (only |just |always |now )?(says|shows|gives|goes|returns|takes|stays|keeps|opens)`,
		`even (after|though|when)`,
		`somehow`,
		`for some reason`,
		`supposed to`,
		`i (\w+ )?expected`,
	}},
	{name: "changed for the worse", prior: 0.8, phrases: []string{
		`but now`,
		`now (it|the|there|they|nothing|everything|i (am |just )?(see|get|have|can not)\w*)`,
		`better|works|worked|working( now)?( ,| \.)? (but|however|except)`,
		`used to work`,
		`was working`,
	}},
	{name: "asks why not", prior: 0.8, phrases: []string{
		`why ~ (not|no|still)`,
		`what (happened|is (going on|happening|wrong|causing))`,
	}},
	{name: "pasted error", prior: 2.2, atEnd: true, literals: []string{
		"error:", "error]", "error[", `"error":`, "error ts", "err!", "err_", "exception:", "exception in",
		"fatal:", "\nfail", "failed:", "failed to ", "failed with", "exit code", "exit status",
		"not found", "could not ", "elifecycle", "no such file", "permission denied",
		"is not defined", "is not a function",
		"cannot find", "cannot read",
		"undefined:", "segmentation fault", "connection refused", "internal server error",
		"bad request", "❌", "✗", "✘",
	}},
	{name: "stack trace", prior: 2, atEnd: true, literals: []string{
		"traceback (", "uncaught ", "unhandled ", "panic:", "panicked at", "--- fail", "\n    at ", "\n\tat ",
	}},
	{name: "pasted output", prior: 0.7,
		phrases:  []string{`go|ts|tsx|js|jsx|py|rs|rb|java|kt|swift|c|cpp|cs|php : \d+`},
		literals: []string{"❯ ", "\n$ ", "➜ ", "\nps c:", "```\n", "[pasted text"}},
	{name: "picture", prior: 0.8, literals: []string{"[image", "screenshot"}},

	// The work is not what was asked for.
	{name: "wrong", prior: 2, phrases: []string{
		`is|are|was|were|looks|look|seems|seem|went|got( \w+){0,2} (wrong|incorrect|inaccurate)`,
		`not( \w+){0,2} (right|correct|correctly|properly|true|accurate|as expected)`,
		`the|this wrong`,
		`not think ~ (right|correct|works?|worked|working)`,
		`incorrectly|wrongly`,
		`makes no sense`,
	}},
	{name: "misunderstood", prior: 2.8, atEnd: true, phrases: []string{
		`not what (i|we)`,
		`my point (is|was)`,
		`no( ,)? i mean`,
		`i (meant|said|told you|asked( you| for)|already (said|told)|(was|am) (talking|referring|asking)|` +
			`(did not|never) (ask|say|said|mean|tell))`,
		`you( \w+)? (misunderstood|misread|are not (listening|understanding))`,
	}},
	{name: "blames", prior: 2.2, phrases: []string{
		`you( \w+)? (broke|forgot|missed|ignored|skipped|messed|deleted|removed|overwrote|introduced|lied|` +
			`hallucinated|keep|(did|have|are) not|should (not )?have|were supposed)`,
		`why (did|are|would|have) (not )?you`,
		`your( \w+)? (fix|changes?|edit) ~ (not|broke|caused)`,
		`what (are you doing|did you do|have you done)`,
	}},
	{name: "undo", prior: 1.2, phrases: []string{
		`revert|reverted|undo`, `put|change|roll (it|that|this|them) back`,
	}},
	{name: "doubts", prior: 1, phrases: []string{
		`are you sure`, `i thought`, `did you (even|actually|really)`, `should not be`, `did not (we|you|i)`,
		`where (is|are|did)`,
	}},
	{name: "annoyed", prior: 1.5, phrases: []string{
		`wtf|ugh|argh|ffs|fuck|fucking|shit|damn|seriously|dude|bro|huh|stupid`, `come on`,
	}, literals: []string{":(", "??"}},
	{name: "refuses", prior: 1.2, opening: true, phrases: []string{`no|nope|nah|not|stop|wrong`}},
	{name: "opens with again", prior: 1.5, opening: true, phrases: []string{`still|same|nope|nothing|wrong|error`}},
	{name: "hesitates", prior: 0.6, opening: true, phrases: []string{`hm|hmm|hmmm|hmmmm|um|umm|uh|wait|but|well`}},

	// Spanish, Portuguese, French, German, Italian, Russian, Chinese, Japanese and Korean. The labelled prompts are
	// nearly all English, so these weights stay close to their priors.
	{name: "fails, not in English", prior: 4.5, atEnd: true, literals: list(
		"no funciona|no funcionó|sigue sin|sigue fallando|sigue igual|mismo error|no aparece|está mal|"+
			"da error|da un error",
		"não funcion|nao funcion|ainda não|mesmo erro|deu erro|dando erro|não aparece|está errado|"+
			"não está funcionando",
		"marche pas|fonctionne pas|marche plus|fonctionne plus|toujours pas|même erreur|j'ai une erreur|"+
			"s'affiche pas",
		"funktioniert nicht|geht nicht|klappt nicht|immer noch nicht|nicht funktioniert|gleiche fehler|"+
			"gleicher fehler|ist falsch",
		"non funziona|stesso errore|è sbagliato",
		"не работает|не сработал|не помогло|та же ошибка|сломал|не отображ|неправильно|всё ещё не|все еще не",
		"还是不|还是没|还是有|還是不|還是沒|仍然不|仍然没|依然不|报错|報錯|不对|不對|没有生效|没生效|不生效|没反应|没有反应|不工作|搞错|失败了|出错了|没有显示",
		"動かない|動きません|動いていない|動いてない|直ってない|直っていない|治ってない|エラーが出|エラーがで|エラーにな|表示されない|表示されません|表示されていない",
		"反映されない|反映されてい|うまくいかな|変わらない|変わってない|違います|そうじゃな|間違って|おかしい|失敗して|失敗しま",
		"여전히|안 돼|안돼|안됨|안 됨|안되는데|안 되는데|안되네|안나와|안 나와|안보여|안 보여|에러가|오류가|에러 발생|오류 발생|작동하지 않|동작하지 않|잘못",
	)},
	{name: "names a fault, not in English", prior: 1.8, literals: list(
		"erreur|fehler|errore|ошибк",
		"错误|錯誤|失败|无法|不行|还是|没有",
		"エラー|失敗|まだ|違う|できない|ていない|てない|されない",
		"에러|오류|실패|아직|아니|않",
	)},
}

// list splits the literals of each language at "|".
func list(languages ...string) []string { return strings.Split(strings.Join(languages, "|"), "|") }
