package consulsync

// Status is how a Gateway stands in Consul. Its words stay the same while their
// cause does, and never hold a token. It is shared, and must not be modified.
type Status struct {
	// Known is false until Consul has first been asked about the Gateway.
	// After a later Set, the Status is the earlier one until Consul is asked again.
	Known bool
	// Faults keep the whole Gateway from working. The most basic comes first.
	Faults []Fault
	// Listeners and Routes have the faults of single ones, by their keys in the routing model.
	Listeners, Routes map[string]Fault
}

// Fault names a cause and its mend.
type Fault struct {
	Reason  Reason
	Message string
}

// Reason sorts faults, and suits a condition.
type Reason string

// The reasons.
const (
	// Unreachable means that Consul is down, slow or not trusted, or that there is no usable Connection.
	Unreachable Reason = "ConsulUnreachable"
	// Denied means that the controller's token is unknown or lacks a right.
	Denied Reason = "ConsulDenied"
	// Conflict means that something that is not ours has the name.
	Conflict Reason = "ConsulConflict"
	// RegistrationFailed, ACLFailed and EntryRefused mean that Consul refused a request of that sort.
	RegistrationFailed Reason = "ConsulRegistrationFailed"
	ACLFailed          Reason = "ConsulACLFailed"
	EntryRefused       Reason = "ConsulEntryRefused"
	// NotAccepted is Consul's own verdict on an entry that it has stored.
	NotAccepted Reason = "ConsulNotAccepted"
	// Unsupported means that Consul cannot express it.
	Unsupported Reason = "UnsupportedValue"
)
