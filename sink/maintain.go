package sink

import "context"

// A Maintainer is a [Sink] whose files can be compacted and cleaned up.
type Maintainer interface {
	// Maintain does that now, and changes no row and no receipt. It is safe
	// beside a running job, and a crash in it loses nothing.
	Maintain(ctx context.Context, m Maintenance) (Upkeep, error)
}

// A SelfMaintainer is a [Sink] that compacts and cleans its files while a job runs.
type SelfMaintainer interface {
	// MaintainsItself is false if the sink's settings turn that off.
	MaintainsItself() bool

	// KeepTidy does the work beside the sink's other methods, from one more goroutine
	// and within some bytes of memory. It changes no row and no receipt, and logs its
	// failures. It returns soon after ctx ends, or once ending is closed and it has
	// done what is due.
	KeepTidy(ctx context.Context, memory int64, ending <-chan struct{})

	// Compactions may be called from any goroutine, and does no I/O.
	Compactions() Compactions
}

// Compactions adds up what a [SelfMaintainer] has done.
type Compactions struct {
	Commits int64 `json:"commits"`
	// Compacted has the files that were rewritten, and Written those that took their place.
	Compacted Files `json:"compacted"`
	Written   Files `json:"written"`
	// Failures counts the attempts to compact or clean that failed.
	Failures int64 `json:"failures"`
}

// A Maintenance asks for the upkeep of a job's sink.
type Maintenance struct {
	Job string
	// Apply is false for a preview, which writes nothing.
	Apply bool
	// Memory is the budget for buffers, in bytes.
	Memory int64
}

// An Upkeep is what a [Maintainer] did, or would do.
type Upkeep struct {
	// Before has the data files that readers saw.
	Before Files `json:"before"`
	// Compacted has those of them that were merged, and Written the files that
	// took their place. A preview estimates the latter.
	Compacted Files `json:"compacted"`
	Written   Files `json:"written"`
	// Deleted counts other files that no reader needs, such as old log entries.
	Deleted int64 `json:"deleted"`
	// Notes say what was left as it is, and why.
	Notes []string `json:"notes,omitempty"`
}

// Files counts data files.
type Files struct {
	Count int64 `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Add counts one more file, of that size.
func (f *Files) Add(bytes int64) {
	f.Count++
	f.Bytes += bytes
}

// Remove takes back an [Files.Add].
func (f *Files) Remove(bytes int64) {
	f.Count--
	f.Bytes -= bytes
}

// A FileCounter is a [Sink] that can tell how many data files its readers open.
type FileCounter interface {
	// CountFiles may be called beside the sink's other methods, from one more
	// goroutine. After its first call, it costs what has changed since the last.
	CountFiles(ctx context.Context, job string) (Files, error)
}
