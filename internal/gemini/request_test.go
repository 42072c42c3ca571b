package gemini

import "testing"

func TestSetReplacesAMemberThatIsNull(t *testing.T) {
	body := object{"a": []byte(`{"b":null,"kept":1}`)}
	body.set(true, "a", "b", "c")
	if got := string(body["a"]); got != `{"b":{"c":true},"kept":1}` {
		t.Errorf("got %s", got)
	}
}
