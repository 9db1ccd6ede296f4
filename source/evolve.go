package source

import "strings"

// A SchemaChange is the error that a [Decoder] returns on meeting a record
// whose schema is newer than its [Format]'s and has fields that the format
// lacks. It makes no rows of that chunk, and the decoder stays usable.
//
// The engine abandons what it has staged, takes Format in the old one's place
// and reads the batch again, so that each sink decides about the new fields.
type SchemaChange struct {
	// Format reads that record, and all those that the old format read.
	Format Format
	// Added names the new fields; a nested one by its path, such as "user.email".
	// It is empty if only a type has changed.
	Added []string
}

func (e *SchemaChange) Error() string {
	if len(e.Added) == 0 {
		return "a newer schema changes a type"
	}
	return "a newer schema adds " + strings.Join(e.Added, ", ")
}
