package main

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/uncertainty/internal/complaint"
)

const (
	// A word or pair must occur in the repositories of this many owners, so that
	// the table holds common language and nothing that belongs to one project.
	minOwners = 5
	// The penalties pull a sign's weight toward its prior, and a word's toward zero.
	signPenalty = 3.0
	wordPenalty = 0.3
	// Words that weigh less than this are left out of the table.
	minWordWeight = 0.3
	passes        = 30
)

// An occurrence is a feature's value in one prompt.
type occurrence struct {
	prompt int
	value  float64
}

// fit is a logistic regression by coordinate descent. The same prompts always give the same weights.
func fit(prompts []prompt) complaint.Weights {
	priors := complaint.Priors()
	columns := commonFeatures(prompts)
	weights := complaint.Weights(maps.Clone(priors))
	sums := make([]float64, len(prompts))
	names := slices.Sorted(maps.Keys(columns))
	for _, name := range names {
		for _, o := range columns[name] {
			sums[o.prompt] += weights[name] * o.value
		}
	}
	for range passes {
		for _, name := range names {
			penalty := wordPenalty
			if isSign(name) {
				penalty = signPenalty
			}
			slope, curvature := penalty*(weights[name]-priors[name]), penalty
			for _, o := range columns[name] {
				p := 1 / (1 + math.Exp(-sums[o.prompt]))
				curvature += p * (1 - p) * o.value * o.value
				if prompts[o.prompt].Failed {
					p--
				}
				slope += p * o.value
			}
			step := max(-1, min(1, -slope/curvature))
			weights[name] += step
			for _, o := range columns[name] {
				sums[o.prompt] += step * o.value
			}
		}
	}
	for name, weight := range weights {
		weights[name] = math.Round(weight*100) / 100
		if !isSign(name) && math.Abs(weight) < minWordWeight {
			delete(weights, name)
		}
	}
	return weights
}

// commonFeatures lists where each sign, and each word or pair that is common enough, occurs.
func commonFeatures(prompts []prompt) map[string][]occurrence {
	columns := map[string][]occurrence{}
	for i, p := range prompts {
		for name, value := range p.features {
			columns[name] = append(columns[name], occurrence{i, value})
		}
	}
	maps.DeleteFunc(columns, func(name string, column []occurrence) bool {
		owners := map[string]bool{}
		for _, o := range column {
			owner, _, _ := strings.Cut(prompts[o.prompt].Source, "/")
			owners[owner] = true
		}
		return !isSign(name) && len(owners) < minOwners
	})
	return columns
}

func isSign(name string) bool { return strings.HasPrefix(name, "@") }
