package consult

import (
	"encoding/json"
	"testing"
)

func TestSplitBlock(t *testing.T) {
	const none = "none"
	for name, tt := range map[string]struct{ answer, prose, block string }{
		"plain":               {"Yes.\n\n```json\n{\"a\":1}\n```\n", "Yes.", `{"a":1}`},
		"CRLF and capitals":   {"Yes.\r\n```JSON\r\n{\"a\":1}\r\n```", "Yes.", `{"a":1}`},
		"no label":            {"Yes.\n```\n{\"a\":1}\n```", "Yes.", `{"a":1}`},
		"fences run on":       {"Yes.```json\n{\"a\":1}```", "Yes.", `{"a":1}`},
		"words after":         {"Yes.\n```json\n{\"a\":1}\n```\nBye.", "Yes.\n\nBye.", `{"a":1}`},
		"the last of two":     {"```json\n{\"a\":1}\n```\n```json\n{\"b\":2}\n```", "```json\n{\"a\":1}\n```", `{"b":2}`},
		"a fence in a string": {"```json\n{\"a\":\"```json\\n{}\\n```\"}\n```", "", "{\"a\":\"```json\\n{}\\n```\"}"},
		"a trailing comma":    {"Yes.\n  ```json\n{\"a\": 1, // why\n}\n  ```", "Yes.", `{"a":1}`},
		"bare":                {` {"a":1} `, "", `{"a":1}`},
		"cut":                 {"Yes.\n```json\n{\"a\":", "Yes.\n```json\n{\"a\":", none},
		"only code":           {"```go\n{ x() }\n```", "```go\n{ x() }\n```", none},
	} {
		prose, block, ok := SplitBlock(tt.answer)
		if !ok {
			block = []byte(none)
		}
		if prose != tt.prose || string(block) != tt.block {
			t.Errorf("%s: got %q and %s", name, prose, block)
		}
	}
}

func TestASynthesisSurvivesAFlaw(t *testing.T) {
	s, flaw, ok := parseSynthesis([]byte(`{"agreement":"DISAGREE","confidence":"very","agreed":"all","recommendation":"Stop."}`))
	if !ok || flaw != "agreed" || s.Agreement != "disagree" || s.Confidence != unknown || s.Recommendation != "Stop." {
		t.Errorf("got %+v, %q, %v", s, flaw, ok)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add("Yes.\n```json\n{\"agreement\":\"agree\"}\n```", 5)
	f.Add("\x1b\x1b[0m[31m\u202e\u009b日本語\r\n", 2)
	f.Fuzz(func(t *testing.T, answer string, limit int) {
		if prose, block, ok := SplitBlock(answer); ok && !json.Valid(block) || !ok && prose != answer {
			t.Errorf("split into %q and %q", prose, block)
		}
	})
}

func FuzzMode(f *testing.F) {
	f.Add("---\r\nthinking: 'Low'\r\n---\r\nBe brief.")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := parseMode("m", text); err == nil && (m.instructions == "" || m.thinking == "") {
			t.Errorf("accepted %+v", m)
		}
	})
}
