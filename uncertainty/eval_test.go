package uncertainty_test

import (
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/uncertainty"
)

var (
	replies   = flag.String("replies", "", "a JSONL `file` of labelled replies, for BenchmarkAccuracy")
	heldAside = flag.String("held-aside", "", "comma-separated `sources` to report apart from the rest")
)

type labelled struct {
	Text    string `json:"text"`
	Consult bool   `json:"consult"`
	Stratum string `json:"stratum"` // "random" marks rows that were not picked by keyword
	Source  string `json:"source"`
}

// BenchmarkAccuracy reports how well each sensitivity matches labelled replies:
//
//	go test ./uncertainty -run - -bench Accuracy -benchtime 1x -replies FILE -held-aside a/b,c/d
func BenchmarkAccuracy(b *testing.B) {
	if *replies == "" {
		b.Skip("give labelled replies with -replies")
	}
	file, err := os.Open(*replies)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	sets := map[string][]labelled{}
	for decoder := json.NewDecoder(file); decoder.More(); {
		var row labelled
		if err := decoder.Decode(&row); err != nil {
			b.Fatal(err)
		}
		set := "tuning"
		if slices.Contains(strings.Split(*heldAside, ","), row.Source) {
			set = "held-aside"
		}
		sets[set] = append(sets[set], row)
		sets["all"] = append(sets["all"], row)
	}
	for _, set := range []string{"tuning", "held-aside", "all"} {
		for _, level := range []uncertainty.Sensitivity{
			uncertainty.Low, uncertainty.Normal, uncertainty.High, uncertainty.Any,
		} {
			if len(sets[set]) > 0 {
				b.Run(set+"/"+string(level), func(b *testing.B) { reportAccuracy(b, level, sets[set]) })
			}
		}
	}
}

func reportAccuracy(b *testing.B, level uncertainty.Sensitivity, rows []labelled) {
	d := detector(b, uncertainty.Options{Sensitivity: level})
	var fired, wanted, right, random, randomFired float64
	count := func(total *float64, when bool) {
		if when {
			*total++
		}
	}
	for b.Loop() {
		for _, row := range rows {
			fires := d.Detect(row.Text).Consult
			count(&fired, fires)
			count(&wanted, row.Consult)
			count(&right, fires && row.Consult)
			count(&random, row.Stratum == "random")
			count(&randomFired, fires && row.Stratum == "random")
		}
	}
	b.ReportMetric(right/fired, "precision")
	b.ReportMetric(right/wanted, "recall")
	b.ReportMetric(2*right/(fired+wanted), "F1")
	b.ReportMetric(100*randomFired/random, "%random-fired")
}
