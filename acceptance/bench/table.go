package main

import (
	"fmt"
	"slices"
	"strings"
)

// table prints as Markdown. Its first row is the heading.
type table [][]string

func (t table) String() string {
	var text strings.Builder
	for i, row := range t {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	return text.String()
}

// series holds repeated measurements of one thing.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s series) p99() float64 { return slices.Sorted(slices.Values(s))[(len(s)*99+99)/100-1] }

// format gives the median and the range.
func (s series) format(decimals int) string {
	if len(s) == 1 {
		return fmt.Sprintf("%.*f", decimals, s[0])
	}
	return fmt.Sprintf("%.[1]*[2]f (%.[1]*[3]f to %.[1]*[4]f)", decimals, s.median(), slices.Min(s), slices.Max(s))
}

// over divides round by round, which cancels a change in the machine's speed between rounds.
func (s series) over(other series) series {
	ratios := make(series, len(s))
	for i := range s {
		ratios[i] = s[i] / other[i]
	}
	return ratios
}

var targetHeading = []string{"Measure", "Result", "Target", "Met"}

func atLeast(what string, value, target float64) []string {
	return verdict(what, value, fmt.Sprintf("at least %.3g", target), value >= target)
}

func atMost(what string, value, target float64) []string {
	return verdict(what, value, fmt.Sprintf("at most %.3g", target), value <= target)
}

func noTarget(what string, value float64) []string {
	return []string{what, fmt.Sprintf("%.3g", value), "none", ""}
}

func verdict(what string, value float64, target string, met bool) []string {
	return []string{what, fmt.Sprintf("%.3g", value), target, map[bool]string{true: "yes", false: "**no**"}[met]}
}
