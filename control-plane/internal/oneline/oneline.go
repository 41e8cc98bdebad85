// Package oneline gathers errors in a form that suits logs and conditions.
package oneline

import (
	"strings"

	"github.com/hashicorp/go-multierror"
)

// Join returns a multierror that prints on one line, or nil if every error is.
func Join(errs ...error) error {
	return multierror.Append(&multierror.Error{ErrorFormat: format}, errs...).ErrorOrNil()
}

func format(errs []error) string {
	texts := make([]string, len(errs))
	for i, err := range errs {
		texts[i] = err.Error()
	}
	return strings.Join(texts, "; ")
}
