package controller

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gatewright/gatewright/gateways"
)

// Conditions of a Gateway beyond the spec's. Each is present only while it is true.
const (
	// ConditionDegraded lists what is wrong but does not stop the Gateway from serving.
	ConditionDegraded = gateways.Prefix + "Degraded"
	// ConditionContested names a writer that keeps undoing our corrections.
	ConditionContested = gateways.Prefix + "Contested"
	// ConditionPaused follows PausedAnnotation.
	ConditionPaused = gateways.Prefix + "Paused"
)

// Reasons beyond the spec's. Those about pods are listed in docs/troubleshooting.md.
const (
	ReasonNameTaken      = "NameTaken"
	ReasonWriteRefused   = "WriteRefused"
	ReasonWriteFailed    = "WriteFailed"
	ReasonTerminating    = "Terminating"
	ReasonKeyRefused     = "KeyRefused"
	ReasonImmutableField = "ImmutableField"
	ReasonRivalWriter    = "RivalWriter"
	ReasonPaused         = "Paused"
)

const (
	// maxConditions is the CRD's limit.
	maxConditions = 8
	maxMessage    = 4096
)

func condition[T, R ~string](kind T, status metav1.ConditionStatus, reason R, message string) metav1.Condition {
	return metav1.Condition{Type: string(kind), Status: status, Reason: string(reason), Message: clip(message, maxMessage)}
}

func holds[T, R ~string](kind T, reason R, message string) metav1.Condition {
	return condition(kind, metav1.ConditionTrue, reason, message)
}

func fails[T, R ~string](kind T, reason R, message string) metav1.Condition {
	return condition(kind, metav1.ConditionFalse, reason, message)
}

// setConditions keeps other writers' conditions, and the order of all. When the
// list is full, ours are dropped from the end.
func setConditions(list []metav1.Condition, generation int64, ours ...metav1.Condition) []metav1.Condition {
	list = withoutOwnTypes(list, ours)
	for _, condition := range ours {
		if len(list) < maxConditions || meta.FindStatusCondition(list, condition.Type) != nil {
			condition.ObservedGeneration = generation
			meta.SetStatusCondition(&list, condition)
		}
	}
	return list
}

// withoutOwnTypes copies list, less the conditions under our prefix that keep lacks.
func withoutOwnTypes(list, keep []metav1.Condition) []metav1.Condition {
	return slices.DeleteFunc(slices.Clone(list), func(c metav1.Condition) bool {
		return strings.HasPrefix(c.Type, gateways.Prefix) && meta.FindStatusCondition(keep, c.Type) == nil
	})
}

// clip gives one line of valid UTF-8, which the API server stores unchanged.
func clip(text string, limit int) string {
	text = strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " ")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("...")], "") + "..."
}

// sentence starts an error's text with a capital, unless it starts with a field's path.
func sentence(err error) string {
	text := err.Error()
	if word, _, _ := strings.Cut(text, " "); strings.ContainsAny(word, ".:[") {
		return text
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}
