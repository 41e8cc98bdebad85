package controller

import "github.com/gatewright/gatewright/gateways"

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
	ReasonNameTaken       = "NameTaken"
	ReasonWriteRefused    = "WriteRefused"
	ReasonWriteFailed     = "WriteFailed"
	ReasonTerminating     = "Terminating"
	ReasonKeyRefused      = "KeyRefused"
	ReasonImmutableField  = "ImmutableField"
	ReasonRivalWriter     = "RivalWriter"
	ReasonNotCopied       = "PullSecretNotCopied"
	ReasonOtherAutoscaler = "OtherAutoscaler"
	ReasonPaused          = "Paused"
)
