package kafkaconn

import "errors"

// A PropertyError is one mistake in one setting.
type PropertyError struct {
	// Property is the name as given to Parse, or the Login key in
	// lowerCamelCase. It may name a setting that is needed and missing.
	Property string
	// Problem says what is wrong and what to do.
	Problem string
}

func (e *PropertyError) Error() string { return e.Property + ": " + e.Problem }

// Mistakes lists every *PropertyError in an error from Parse or
// Login.Properties.
func Mistakes(err error) []*PropertyError {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []*PropertyError
		for _, e := range joined.Unwrap() {
			all = append(all, Mistakes(e)...)
		}
		return all
	}
	if mistake, ok := err.(*PropertyError); ok {
		return []*PropertyError{mistake}
	}
	if inner := errors.Unwrap(err); inner != nil {
		return Mistakes(inner)
	}
	return nil
}
