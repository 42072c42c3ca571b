// Package complaint scores how likely a prompt is to say that the work before
// it failed. It is a logistic regression on words, word pairs and signs, which
// are groups of regular expressions. The command in ../train fits the weights.
package complaint

import (
	_ "embed"
	"math"
	"strconv"
	"strings"
	"sync"
)

// Threshold is the probability from which a prompt is a complaint. It is above
// one half because each false alarm can cost several consultations.
const Threshold = 0.55

// Weights holds a weight for each feature.
type Weights map[string]float64

//go:embed weights.tsv
var table string

// Embedded returns the weights that ship with the program.
var Embedded = sync.OnceValue(func() Weights {
	weights := make(Weights, strings.Count(table, "\n"))
	for line := range strings.Lines(table) {
		number, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if weight, err := strconv.ParseFloat(number, 64); err == nil { // other lines are comments
			weights[name] = weight
		}
	}
	return weights
})

// Probability scores the features of one text, from 0 to 1.
func (w Weights) Probability(features Features) float64 {
	var sum float64
	for name, value := range features {
		sum += w[name] * value
	}
	return 1 / (1 + math.Exp(-sum))
}

// IsComplaint reports whether the prompt scores at least Threshold.
func (w Weights) IsComplaint(prompt string) bool {
	return w.Probability(Extract(prompt)) >= Threshold
}
