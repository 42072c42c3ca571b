package block

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestWhereTheBlockStands(t *testing.T) {
	const none = "none"
	for name, tt := range map[string]struct{ answer, prose, object string }{
		"plain":                {"Yes.\n\n```json\n{\"a\":1}\n```\n", "Yes.", `{"a":1}`},
		"CRLF and capitals":    {"Yes.\r\n```JSON\r\n{\"a\":1}\r\n```", "Yes.", `{"a":1}`},
		"no label":             {"Yes.\n```\n{\"a\":1}\n```", "Yes.", `{"a":1}`},
		"no fence":             {"Yes.\n{\"a\":1}", "Yes.", `{"a":1}`},
		"no fence, after code": {"```go\nf()\n```\n{\"a\":1}", "```go\nf()\n```", `{"a":1}`},
		"a fence on one line":  {"Yes. ```json {\"a\":1}```", "Yes.", `{"a":1}`},
		"a fence left open":    {"Yes.\n```json\n{\"a\":1}", "Yes.", `{"a":1}`},
		"a brace too many":     {"Yes.\n```json\n{\"a\":1}}\n```", "Yes.", `{"a":1}`},
		"in a list":            {"Yes.\n```json\n[\n  {\"a\":1}\n]\n```", "Yes.", `{"a":1}`},
		"words after":          {"Yes.\n```json\n{\"a\":1}\n```\nBye.", "Yes.\n\nBye.", `{"a":1}`},
		"an example after": {
			"```json\n{\"a\":1}\n```\n```json\n{\"port\":2}\n```", "```json\n{\"port\":2}\n```", `{"a":1}`,
		},
		"a poorer one after": {"{\"a\":1,\"b\":2}\n{\"b\":3}", `{"b":3}`, `{"a":1,"b":2}`},
		"the last of two": {
			"```json\n{\"a\":1}\n```\n```json\n{\"a\":2}\n```", "```json\n{\"a\":1}\n```", `{"a":2}`,
		},
		"another key first":    {"```json\n{\"z\":{\"a\":0},\"a\":1}\n```", "", `{"z":{"a":0},"a":1}`},
		"commas and comments":  {"Yes.\n  ```json\n{\"a\": [1,], // why\n}\n  ```", "Yes.", `{"a":[1]}`},
		"tildes":               {"Yes.\n~~~json\n{\"a\":1}\n~~~", "Yes.", `{"a":1}`},
		"as in Python":         {"Yes.\n{'a': None, 'b': [True]}", "Yes.", `{"a":null,"b":[true]}`},
		"an apostrophe":        {`{'a': 'it's "x"'}`, "", `{"a":"it\u0027s \u0022x\u0022"}`},
		"bare and curly keys":  {"Yes.\n{a: 1, “b”: 2}", "Yes.", `{"a":1,"b":2}`},
		"no commas":            {"{\"a\":\"x\"\n\"b\":\"y\"}", "", `{"a":"x","b":"y"}`},
		"no last brace":        {"Yes.\n```json\n{\"a\":[1]\n```\n", "Yes.", `{"a":[1]}`},
		"wrapped":              {"Yes.\n```json\n{\"result\":{\"a\":1}}\n```", "Yes.", `{"a":1}`},
		"code in a sentence":   {"Pass {a: 1} to it.", "", none},
		"cut":                  {"Yes.\n```json\n{\"a\":", "", none},
		"cut after a member":   {"```json\n{\"a\":\"x\",\"b\":[{\"c\":\"y\"}", "", none},
		"cut after an example": {"```json\n{\"a\":0}\n```\nMine:\n```json\n{\"a\":\"ha", "", none},
		"only code":            {"```go\n{ x() }\n```", "", none},
	} {
		prose, object := Cut(tt.answer, "a", "b")
		ok := object != nil
		if !ok && tt.object == none && prose == tt.answer {
			continue
		}
		if prose != tt.prose || string(object) != tt.object {
			t.Errorf("%s: got %q and %s", name, prose, object)
		}
	}
}

func TestSloppyStrings(t *testing.T) {
	for written, meant := range map[string]string{
		"x\ny\tz\n```go\nf(\"q\")\n```":  "",
		`O(n \log n) and \d+`:            "",
		`\bword\b, \frac{n \times m}{2}`: "",
		`a\\b\ttimeout`:                  "a\\b\ttimeout",
		`C:\users`:                       "",
		"it\\'s \\`x\\`":                 "it's `x`",
		`say "hi" now`:                   "",
		`fmt.Println("a", "b")`:          "",
		`map[string]int{"a": 1, "b": 2}`: "",
		`x = {"k": "v", "w": "z"}`:       "",
		`x = "foo"`:                      "",
		`if x == "" {`:                   "",
		`a 5" disk`:                      "",
		`half \"escaped" \u00e9`:         `half "escaped" é`,
	} {
		if meant == "" {
			meant = written
		}
		_, object := Cut("```json\n{\"a\":\""+written+"\",\"b\":[\""+written+"\", \"z\"],\"c\":{\"d\":\""+written+
			"\"}}\n```", "a")
		var got struct {
			A string
			B []string
			C struct{ D string }
		}
		if err := json.Unmarshal(object, &got); err != nil || got.A != meant || len(got.B) != 2 || got.B[0] != meant ||
			got.C.D != meant {
			t.Errorf("%s was read as %s", written, object)
		}
	}
}

func TestNoPrefixOfABlockIsOne(t *testing.T) {
	const whole = `{"a":"f("x")","b":[{"c":"one","d":["p","q"]},{"c":"two {}"}],"e":"end"}`
	for end := range len(whole) {
		if _, object := Cut("```json\n"+whole[:end], "a", "b"); object != nil {
			t.Errorf("%s was completed as %s", whole[:end], object)
		}
	}
}

func FuzzCut(f *testing.F) {
	f.Add("Yes.\n```json\n{\"a\":\"f(\"x\")\\d\",\"b\":[1,],}\n```")
	f.Add(`{"a":[` + strings.Repeat(`"x", `, 50))
	f.Fuzz(func(t *testing.T, answer string) {
		prose, object := Cut(answer, "a", "b")
		if object != nil && !json.Valid(object) || object == nil && prose != answer {
			t.Errorf("cut into %q and %q", prose, object)
		}
	})
}

func TestAMissingCommaDoesNotMergeTwoObjects(t *testing.T) {
	for _, gap := range []string{"", " ", "\n  "} {
		answer := `{"a": [{"c": "one", "d": ""}` + gap + `{"c": "two", "d": ""}]}`
		if _, object := Cut(answer, "a"); object != nil {
			t.Errorf("%s was read as %s", answer, object)
		}
	}
}

func TestAnEarlierExampleDoesNotReplaceAMalformedBlock(t *testing.T) {
	const example = "The stub returns `{\"a\": 0, \"b\": []}` always.\n"
	for written, want := range map[string]string{`{"a":1,"b":[2]}`: `{"a":1,"b":[2]}`, `{"a":1,"b":[2-3]}`: ""} {
		answer := example + "```json\n" + written + "\n```\n"
		if _, object := Cut(answer, "a", "b"); string(object) != want {
			t.Errorf("%q was read as %s", answer, object)
		}
	}
}

func TestAFencedExampleDoesNotReplaceTheBlock(t *testing.T) {
	const example, block = "```json\n{\"b\": []}\n```\n", `{"a":1,"b":[2]}`
	for _, answer := range []string{
		example + block + " Hope this helps.", example + "`" + block + "`", example + "Result: " + block + ".",
		example + block + "<|im_end|>", example + "<answer>" + block + "</answer>",
		example + "But my result is " + block + ".", example + "Here is the JSON `" + block + "`",
	} {
		if _, object := Cut(answer, "a", "b"); string(object) != block {
			t.Errorf("%q was read as %s", answer, object)
		}
	}
}
