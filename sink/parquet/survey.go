package parquet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lake/fileaudit"
	"github.com/weir/weir/internal/lake/hive"
	"github.com/weir/weir/internal/lake/sparklog"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// A survey is what the manifests and Spark's log say of the folder.
type survey struct {
	audit.Request
	sink *folderSink
	// unclaimed holds the folder's files that nothing read so far lists.
	unclaimed map[string]bool
	// sparks holds the files in Spark's log that no manifest read so far lists.
	sparks map[string]sparklog.File
	// replacedBy gives, for each file that a rewrite has removed, the path of its own,
	// and for each that a reset has, that of its marker.
	replacedBy map[string]string
	// found lists the folder's files, sorted.
	found []string

	own  []fileaudit.File
	head *sink.Receipt
	// replays is the receipt of the rows that were made from the job's dead letters, or nil.
	replays *sink.Receipt
	// rewrites counts those of the job that were read.
	rewrites int64
	// others counts other jobs' files, and superseded the rows that Spark wrote again.
	others, superseded int64
	// holes says that some of the job's manifests could not be read.
	holes bool
}

// survey lists the folder before it reads the manifests. A file gets its name only
// after its manifest exists, so a running job's never looks foreign.
func (s *folderSink) survey(ctx context.Context, r audit.Request) (_ *survey, err error) {
	v := &survey{Request: r, sink: s, unclaimed: map[string]bool{}, replacedBy: map[string]string{}}
	if v.found, err = fileaudit.List(ctx, s.store); err != nil {
		return nil, err
	}
	for _, name := range v.found {
		v.unclaimed[name] = true
	}
	if err := s.refreshSpark(ctx, true); err != nil {
		return nil, err
	}
	if v.sparks, err = s.spark.Files(ctx); err != nil {
		return nil, err
	}
	chains, err := listChains(ctx, s.store)
	if err != nil {
		return nil, err
	}
	// A job's rewrites sort after its own chain, and must be known before it.
	for _, chain := range slices.Backward(chains) {
		if err := v.readChain(ctx, chain); err != nil {
			return nil, err
		}
	}
	v.own = slices.DeleteFunc(v.own, func(f fileaudit.File) bool { return v.replacedBy[f.Name] != "" })
	return v, v.excuseReplaced(ctx)
}

func (v *survey) readChain(ctx context.Context, chain string) error {
	store := v.sink.store
	isRewrites := chain == rewritesName(v.Job)
	own := isRewrites || chain == chainName(v.Job) || chain == replaysName(v.Job)
	next, err := walkChain(ctx, store, chain, 0, func(name string, m *manifest, problem error) error {
		switch {
		case problem == nil:
			v.readManifest(m, name, own)
			return nil
		case errors.Is(problem, fs.ErrNotExist):
			v.Filef(audit.MissingFile, store.Path(name), "is missing, though later manifests exist; restore it from a copy")
		case errors.Is(problem, errNotArchived):
			v.Filef(audit.MissingFile, store.Path(name), "%v", problem)
		default:
			v.Filef(audit.DamagedFile, store.Path(name), "%s", strings.TrimPrefix(problem.Error(), store.Path(name)+" "))
		}
		v.holes = v.holes || own
		return nil
	})
	if isRewrites {
		v.rewrites = next
	}
	return err
}

func (v *survey) readManifest(m *manifest, name string, own bool) {
	lister := fmt.Sprintf("the manifest of batch %d (%s)", m.Receipt.BatchID, path.Base(name))
	for i := 0; i < len(m.Removes) && m.Marker != ""; i++ {
		removed := m.Removes[i].Path
		if v.replacedBy[removed] = stagingDir + "/" + m.Marker; v.listed(removed) {
			v.unclaimed[removed] = true
		}
	}
	switch {
	case m.Awaits != nil:
	case len(m.Removes) > 0 && len(m.Files) > 0 && m.Marker == "":
		lister = fmt.Sprintf("the manifest of a compaction (%s)", path.Base(name))
		for _, f := range m.Removes {
			v.replacedBy[f.Path] = m.Files[0].Path
		}
	case own && m.isReplay():
		v.replays = m.Receipt
	case own:
		v.head = m.completed(v.head).Receipt
		if v.isSuperseded(m) {
			v.superseded += m.Receipt.BatchRows
			return
		}
	}
	if !own {
		v.others += int64(len(m.Files) - len(m.Removes))
	}
	for _, f := range m.Files {
		if v.replacedBy[f.Path] == "" {
			delete(v.unclaimed, f.Path)
		}
		delete(v.sparks, f.Path)
		if own {
			v.own = append(v.own, describeForAudit(f, lister))
		}
	}
}

func (v *survey) listed(name string) bool {
	_, found := slices.BinarySearch(v.found, name)
	return found
}

// isSuperseded reports whether Spark has written a batch of the job's again.
func (v *survey) isSuperseded(m *manifest) bool {
	log := v.sink.spark
	return len(m.Files) > 0 && m.Marker == "" && log.Begun() && log.Last() >= m.Receipt.BatchID && !slices.ContainsFunc(m.Files, func(f dataFile) bool {
		_, listed := v.sparks[f.Path]
		return listed || v.replacedBy[f.Path] != ""
	})
}

// excuseReplaced passes over the replaced files that have gone since the listing, or
// that are about to: those of a rewrite that is under way, or that a crash has interrupted.
func (v *survey) excuseReplaced(ctx context.Context) error {
	published, unfinished := map[string]bool{}, int64(0)
	for name := range v.unclaimed {
		into, replaced := v.replacedBy[name]
		if !replaced {
			continue
		}
		done, known := published[into]
		var err error
		if !known {
			done, err = v.isPublished(ctx, into)
			published[into] = done
		}
		var there bool
		if err == nil && done {
			there, err = v.sink.store.Exists(ctx, name)
		}
		if err != nil {
			return err
		}
		if !done {
			unfinished++
		}
		if !there {
			delete(v.unclaimed, name)
		}
	}
	if unfinished > 0 {
		v.Addf(audit.Note, "%s in a compaction or a reset that has not finished; keep them, and run weir maintain or the job",
			units.Plural(unfinished, "file is", "files are"))
	}
	return nil
}

func (v *survey) isPublished(ctx context.Context, name string) (bool, error) {
	if v.replacedBy[name] != "" {
		return true, nil
	}
	there, err := v.sink.store.Exists(ctx, name)
	return there != isMarker(name), err
}

func isMarker(name string) bool { return path.Dir(name) == stagingDir }

func describeForAudit(f dataFile, lister string) fileaudit.File {
	file := fileaudit.File{Name: f.Path, Staged: f.move().From, Lister: lister, Bytes: f.Bytes, Rows: f.Rows, Checksum: f.Checksum}
	if folder := path.Dir(f.Path); folder != "." {
		file.Values = map[string]string{}
		for i, value := range hive.Values(folder) {
			column, _, _ := strings.Cut(strings.Split(folder, "/")[i], "=")
			file.Values[strings.ToLower(column)] = value
		}
	}
	return file
}
