package sink

// A SchemaChange says what a sink does when the rows have columns that its
// target lacks. A column whose type has changed is an error under each of them.
type SchemaChange int

const (
	// FailOnSchemaChange stops the job before any such row is written.
	FailOnSchemaChange SchemaChange = iota
	// AddColumns adds the new columns to the target.
	AddColumns
	// IgnoreSchemaChange writes only the columns that the target has, with a warning.
	IgnoreSchemaChange
)
