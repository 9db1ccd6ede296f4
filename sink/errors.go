package sink

import "errors"

// ErrFenced is wrapped by the error for a batch that expected another receipt
// than the stored one: another writer has committed since.
var ErrFenced = errors.New("another writer owns the job")

// ErrTransient is wrapped by the error for a fault that may pass, such as a
// lost connection or a deadlock. The engine reads the receipts back and, for
// the sinks that lack the batch, reads and writes it again.
var ErrTransient = errors.New("temporary failure")
