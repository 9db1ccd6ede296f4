package delta

// Sink gives the tests every method of what [New] returns.
type Sink = tableSink
