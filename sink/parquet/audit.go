package parquet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/lake/fileaudit"
	"github.com/weir/weir/internal/lake/sparklog"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink/audit"
)

// auditTries is how often an audit starts, if files are compacted under it.
const auditTries = 5

// Audit serves weir verify, and writes nothing.
func (s *folderSink) Audit(ctx context.Context, r audit.Request, judge func(audit.Content) error) error {
	rewrites := &chain{store: s.store, name: rewritesName(r.Job)}
	before := audit.Findings{List: slices.Clone(r.List), Counts: maps.Clone(r.Counts)}
	for range auditTries {
		v, err := s.survey(ctx, r)
		if err == nil {
			err = s.check(ctx, v, judge)
		}
		if err == nil && r.Faults() == before.Faults() || v == nil {
			return err
		}
		if rewrites.refresh(ctx) != nil || rewrites.length <= v.rewrites {
			return err
		}
		*r.Findings = audit.Findings{List: slices.Clone(before.List), Counts: maps.Clone(before.Counts)}
	}
	return errors.New("weir maintain keeps replacing the folder's files; verify when it has finished")
}

func (s *folderSink) check(ctx context.Context, v *survey, judge func(audit.Content) error) error {
	r := v.Request
	var adopted []fileaudit.File
	for _, name := range slices.Sorted(maps.Keys(v.sparks)) {
		adopted = append(adopted, fileaudit.File{Name: name, Lister: sparklog.Dir, Bytes: v.sparks[name].Size, Rows: audit.Unknown})
		delete(v.unclaimed, name)
	}
	if v.others > 0 {
		r.Addf(audit.NotChecked, "%s of other jobs in the folder; verify those jobs", units.Plural(v.others, "file", "files"))
	}
	if len(adopted) > 0 {
		r.Addf(audit.NotChecked, "the rows in %s that only %s lists, for which no receipt accounts; their size and checksums were checked",
			units.Plural(int64(len(adopted)), "file", "files"), sparklog.Dir)
	}
	adopted, _, err := fileaudit.Check(ctx, s.store, adopted, r)
	if err != nil {
		return err
	}
	own, rows, err := fileaudit.Check(ctx, s.store, v.own, r)
	if err != nil {
		return err
	}
	v.reportUnclaimed()
	c := audit.Content{Receipt: v.head, Rows: rows + v.superseded, Files: int64(len(own) + len(adopted)), Exclusive: true, Stored: r.Columns}
	if v.replays != nil {
		c.Others = append(c.Others, v.replays)
	}
	switch {
	case v.holes:
		c.PositionsOnly = "not all of the job's manifests could be read"
	case v.superseded > 0:
		r.Addf(audit.NotChecked, "which rows are there, because %s has other files in place of a batch of the job's", sparklog.Dir)
	default:
		c.Scan = fileaudit.Scanner(s.store, own, r.Columns)
	}
	return judge(c)
}

// reportUnclaimed follows the checks of the files. Whoever compacted the folder
// with another tool, or lost a manifest, has rows in no other file than these.
func (v *survey) reportUnclaimed() {
	advice := "keep it, since it may be the only copy of rows whose files or manifests are missing or damaged"
	if v.Counts[audit.MissingFile]+v.Counts[audit.DamagedFile] == 0 {
		advice = "the job's own files are whole without it, but it may be the only copy of another writer's rows"
	}
	for _, name := range slices.Sorted(maps.Keys(v.unclaimed)) {
		what := "is in no job's manifests, and readers count its rows"
		if v.sink.spark.Present {
			what = fmt.Sprintf("is an orphan: %s hides it from Spark, but other readers count its rows", sparklog.Dir)
		} else if isMarker(v.replacedBy[name]) {
			what = "was removed by a reset, but readers still count its rows"
		} else if into, replaced := v.replacedBy[name]; replaced {
			what = fmt.Sprintf("was merged into %s, but readers still count its rows", into)
		}
		v.Filef(audit.ForeignFile, v.sink.store.Path(name), "%s; %s", what, advice)
	}
}
