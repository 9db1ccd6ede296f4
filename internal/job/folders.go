package job

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/internal/storage"
)

// checkFolders keeps the files of the sinks, the dead letters and the checkpoint apart.
func (l *loader) checkFolders() {
	places := l.fileSinks()
	if l.job.checkpointAt != "" {
		places = append(places, place{&l.spec.Checkpoint, &l.spec.CheckpointConnection})
	}
	places = slices.DeleteFunc(places, func(p place) bool { return !l.Sound(p.path, p.connection) })
	var folders []folderID
	for _, p := range places {
		folders = append(folders, identify(l.location(p)))
	}
	for i, p := range places {
		for n, other := range folders[:i] {
			const apart = "; keep them apart, or give the inner folder a hidden name of its own, such as _inner"
			switch owner := l.ownerOf(places[n]); {
			case other == "":
			case folders[i] == other:
				l.Errorf(p.path, "is also the folder of %s; give each its own", owner)
			case other.shows(folders[i]):
				l.Errorf(p.path, "is inside the folder of %s, whose readers would take its files for data"+apart, owner)
			case p.path == &l.spec.Checkpoint:
				if name := folders[i].child(other); slices.Contains(checkpointsOwn, name) {
					l.Errorf(p.path, "needs the name %s, which the folder of %s has; keep them apart", name, owner)
				}
			case folders[i].shows(other):
				l.Errorf(p.path, "holds the folder of %s, so their files would mix"+apart, owner)
			}
		}
	}
}

func (l *loader) ownerOf(p place) string {
	owner := "the sink"
	if s := l.spec.DeadLetter; s != nil && (s.Parquet != nil && p.path == &s.Parquet.Path || s.Delta != nil && p.path == &s.Delta.Path) {
		owner = "the dead letters"
	}
	return fmt.Sprintf("%s of line %d", owner, l.Origin(p.path).Line)
}

// A folderID is the same for every spelling of a folder, and ends in a slash.
// It is empty for a location that is no folder.
type folderID string

// identify does not follow symbolic links.
func identify(location string) folderID {
	store, err := storage.Open(location)
	if err != nil {
		return ""
	}
	path := store.Path("")
	if storage.IsS3(location) {
		_, query, _ := strings.Cut(location, "?")
		options, _ := url.ParseQuery(query) // Open has parsed it
		_, path, _ = strings.Cut(path, "://")
		path = "s3 " + strings.TrimSuffix(options.Get("endpoint"), "/") + " " + path
	}
	return folderID(strings.TrimSuffix(path, "/") + "/")
}

// checkpointsOwn names what Weir or Spark keeps in a checkpoint. Neither reads anything else there.
var checkpointsOwn = []string{"metadata", "sources", "offsets", "commits", "state", "weir"}

// child gives, in lower case, the name under which another folder lies in this one, or "".
func (f folderID) child(other folderID) string {
	rest, inside := strings.CutPrefix(string(other), string(f))
	if f == "" || !inside {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return strings.ToLower(name)
}

// sinksOwn names the hidden folders that sinks keep for themselves.
var sinksOwn = []string{"_weir", "_delta_log", "_spark_metadata"}

// shows reports whether whoever lists the folder meets the files of another.
// Spark and Hive pass over a name that starts with a dot, or with an underscore
// unless it looks like a partition's.
func (f folderID) shows(other folderID) bool {
	rest, inside := strings.CutPrefix(string(other), string(f))
	names := strings.Split(rest, "/")
	hidden := func(name string) bool {
		return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
	}
	return f != "" && inside && (slices.Contains(sinksOwn, names[0]) || !slices.ContainsFunc(names, hidden))
}
