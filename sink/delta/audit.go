package delta

import (
	"context"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/fileaudit"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// Audit serves weir verify, and writes nothing. It examines the whole of the
// newest version, since a compaction mixes the job's rows with any others.
func (s *tableSink) Audit(ctx context.Context, r audit.Request, judge func(audit.Content) error) error {
	found, err := fileaudit.List(ctx, s.store)
	if err != nil {
		return err
	}
	c := audit.Content{Stored: r.Columns}
	if c.Receipt, err = s.Receipt(ctx, r.Job); err != nil {
		return err
	}
	if c.Receipt == nil {
		return judge(c)
	}
	c.Others = s.otherReceipts(r)
	if err := s.auditStrays(ctx, r, found); err != nil {
		return err
	}
	var files []fileaudit.File
	hidden := map[string]int64{}
	err = s.log.Snapshot().Files(ctx, func(f *deltalog.Add) error {
		files = append(files, listed(f))
		if v := f.DeletionVector; v != nil && v.Cardinality > 0 {
			hidden[deltalog.Unescape(f.Path)] = v.Cardinality
		}
		return nil
	})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(files, func(f fileaudit.File) bool { return !filepath.IsLocal(f.Name) || strings.Contains(f.Name, ":/") }) {
		c.PositionsOnly = "the table has files outside its folder, as a shallow clone does"
		return judge(c)
	}
	slices.SortFunc(files, func(a, b fileaudit.File) int { return strings.Compare(a.Name, b.Name) })
	if files, c.Rows, err = fileaudit.Check(ctx, s.store, files, r); err != nil {
		return err
	}
	for _, f := range files {
		c.Files, c.Rows = c.Files+1, c.Rows-hidden[f.Name]
	}
	if len(hidden) > 0 {
		r.Addf(audit.NotChecked, "which rows are there, because deletion vectors hide some; REORG TABLE ... APPLY (PURGE) removes the vectors")
		return judge(c)
	}
	columns, err := s.physicalColumns(r.Columns)
	if err != nil {
		return err
	}
	c.Scan = fileaudit.Scanner(s.store, files, columns)
	return judge(c)
}

// physicalColumns gives the names that the columns have in files.
func (s *tableSink) physicalColumns(columns audit.Columns) (audit.Columns, error) {
	table, err := s.log.Schema()
	if err != nil {
		return columns, err
	}
	for i, name := range columns {
		if at := table.Find(name); at >= 0 {
			columns[i] = table.Members[at].PhysicalName(s.log.Mapping())
		}
	}
	return columns, nil
}

func listed(f *deltalog.Add) fileaudit.File {
	file := fileaudit.File{Name: deltalog.Unescape(f.Path), Lister: "the table's log", Bytes: f.Size, Rows: audit.Unknown, Values: map[string]string{}}
	if rows, known := f.Rows(); known {
		file.Rows = rows
	}
	for column := range f.PartitionValues {
		file.Values[strings.ToLower(column)] = f.PartitionValues.Get(column)
	}
	return file
}

func (s *tableSink) otherReceipts(r audit.Request) (others []*sink.Receipt) {
	for id := range s.log.Txns {
		job, err := url.PathUnescape(path.Base(path.Dir(id)))
		if err != nil || job == r.Job || id != jobPrefix(job)+"check" {
			continue
		}
		if receipt, err := decodeReceipt(s.log.Txns, job); err != nil {
			r.Addf(audit.NotChecked, "the rows of another job: %v", err)
		} else {
			others = append(others, receipt)
		}
	}
	return others
}

// writersName matches what Delta clients call their files: each has a UUID.
var writersName = regexp.MustCompile(`^[\w.-]*[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}[\w.-]*\.(parquet|bin)$`)

// auditStrays looks at the files that the log does not know. One that a client
// may be writing, or may have left when it was killed, is no fault.
func (s *tableSink) auditStrays(ctx context.Context, r audit.Request, found []string) error {
	known, err := s.log.Snapshot().Paths(ctx)
	if err != nil {
		return err
	}
	var leftovers []string
	for _, name := range found {
		switch {
		case known[name]:
		case !writersName.MatchString(path.Base(name)):
			r.Filef(audit.ForeignFile, s.store.Path(name), "is not in the table's log, so its rows are not in the table, and VACUUM will delete it")
		case strings.HasSuffix(name, ".parquet"):
			leftovers = append(leftovers, name)
		}
	}
	if len(leftovers) > 0 {
		r.Filef(audit.Note, s.store.Path(leftovers[0]), "is not in the table's log, like %s: readers ignore those of a batch under way or "+
			"a killed writer, and VACUUM deletes them", units.Plural(int64(len(leftovers)-1), "more file", "more files"))
	}
	return nil
}
