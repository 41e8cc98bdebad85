package filter

import (
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/gatewright/gatewright/data-plane/routing"
)

// headerChange adds values to a header, or replaces it with them.
type headerChange struct {
	name string
	// values is shared by all requests. It is full, so appending to it copies it.
	values []string
	add    bool
}

func appendChanges(changes []headerChange, spec *routing.HeaderChanges) ([]headerChange, error) {
	if spec == nil {
		return changes, nil
	}
	for i, header := range slices.Concat(spec.Set, spec.Add) {
		if !httpguts.ValidHeaderFieldName(header.Name) || !httpguts.ValidHeaderFieldValue(header.Value) {
			return nil, fmt.Errorf("the header %q has a character that HTTP does not allow in its name or value", header.Name)
		}
		changes = append(changes, headerChange{http.CanonicalHeaderKey(header.Name), []string{header.Value}, i >= len(spec.Set)})
	}
	for _, name := range spec.Remove {
		// A name with no values also stops net/http from supplying its own, as it does for Date.
		if httpguts.ValidHeaderFieldName(name) {
			changes = append(changes, headerChange{name: http.CanonicalHeaderKey(name)})
		}
	}
	return changes, nil
}

func applyChanges(header http.Header, changes []headerChange) {
	for _, change := range changes {
		if change.add {
			header[change.name] = append(header[change.name], change.values...)
		} else {
			header[change.name] = change.values
		}
	}
}
