package config

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestManualMatchesTheCode(t *testing.T) {
	data, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	page := strings.ReplaceAll(string(data), "`", "")
	settings := Defaults()
	keys := keysOf(&settings)
	for _, k := range keys {
		value, _ := json.Marshal(k.anySetting)
		cells := []string{k.name, k.variable, regexp.QuoteMeta(strings.Trim(string(value), `"`)), ""}
		if cells[2] == "null" {
			cells[2] = ""
		}
		if k.name == "auto_moments" {
			cells[2] = strings.Join(settings.AutoMoments.Value, ",")
		}
		if strings.HasSuffix(k.name, "_dir") {
			cells[2] = "[^|]+" // it depends on the machine
		}
		if k.projectMaySet() {
			cells[3] = "yes"
		}
		row := fmt.Sprintf(`\n\| ?%s \| ?%s \| ?%s \| ?%s \|`, cells[0], cells[1], cells[2], cells[3])
		if !regexp.MustCompile(row).MatchString(page) {
			t.Errorf("docs/settings.md needs the row | %s |", strings.Join(cells, " | "))
		}
	}
	for _, k := range keys {
		_ = k.set(input{text: "1"}, userFile) // panics if defaults leaves the setting out
	}
	rows := regexp.MustCompile(`(?m)^\|([^|\n]+\|){5}$`).FindAllString(page, -1)
	if listed := len(rows) - 2*strings.Count(page, "\n| key |"); listed != len(keys)+1 { // and the secret
		t.Errorf("docs/settings.md lists %d settings, and there are %d", listed, len(keys))
	}

	_, sample, _ := strings.Cut(page, "jsonc\n")
	sample, _, _ = strings.Cut(sample, "\n\n")
	s := given{project: sample}.load(t)
	wantRemarks(t, s)
	if s.UncertaintyThresholds.ComplexDecisions.Value || len(s.ExtraPatterns.CriticalOperations.Value) != 1 {
		t.Errorf("the example gave %+v", s)
	}
}
