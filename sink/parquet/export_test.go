package parquet

// Sink gives the tests every method of what [New] returns.
type Sink = folderSink
