package checkpoint

import "github.com/weir/weir/internal/storage"

// Tables gives the folder in which the engine keeps lookup tables for a replay.
func (l *Log) Tables() (store storage.Store, dir string) { return l.store, "weir/tables" }
