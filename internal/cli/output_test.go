package cli

import "testing"

func TestATableAlignsWideCharacters(t *testing.T) {
	got := table([]string{"設計\tfirst", "queue\tsecond one", "a line without columns"})
	if want := "設計   first\nqueue  second one\na line without columns\n"; got != want {
		t.Errorf("got:\n%s", got)
	}
}
