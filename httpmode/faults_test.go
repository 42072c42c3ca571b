package httpmode

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func TestManualGivesEachKindsStatus(t *testing.T) {
	page, err := os.ReadFile("../docs/http.md")
	rows := regexp.MustCompile("(?m)^\\| (\\d{3}) \\| `(.*)` \\|$").FindAllStringSubmatch(string(page), -1)
	if len(rows) == 0 {
		t.Fatal("no table of statuses", err)
	}
	for _, row := range rows {
		for kind := range strings.SplitSeq(row[2], "`, `") {
			if got := strconv.Itoa(statusOf(fault.Kind(kind))); got != row[1] {
				t.Errorf("%s is %s, and docs/http.md says %s", kind, got, row[1])
			}
		}
	}
}
