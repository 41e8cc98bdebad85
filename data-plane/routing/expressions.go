package routing

import (
	"regexp/syntax"
	"slices"
)

// MaxExpressionSize bounds the sum of ExpressionSize over a Route's rules. A
// kilobyte of RE2 can compile to tens of megabytes, in a proxy that routes share.
const MaxExpressionSize = 20000

// runesPerInstruction is how many bounds of a character class cost as much memory as an instruction.
const runesPerInstruction = 16

// ExpressionSize estimates the instructions of the rule's regular expressions,
// without compiling them. One that does not parse counts for nothing.
func (r Rule) ExpressionSize() (size int) {
	for _, match := range r.Matches {
		size += match.Path.expressionSize()
		for _, condition := range slices.Concat(match.Headers, match.Query) {
			size += condition.expressionSize()
		}
	}
	return size
}

func (t Text) expressionSize() int {
	if t.Comparison != Regexp {
		return 0
	}
	parsed, err := syntax.Parse(t.Value, syntax.Perl)
	if err != nil {
		return 0
	}
	return sizeOf(parsed)
}

func sizeOf(node *syntax.Regexp) int {
	if node.Op == syntax.OpLiteral {
		return len(node.Rune)
	}
	size := len(node.Rune) / runesPerInstruction
	for _, sub := range node.Sub {
		size += sizeOf(sub)
	}
	if node.Op == syntax.OpRepeat {
		size *= max(node.Min, node.Max, 1)
	}
	return size + 1
}
