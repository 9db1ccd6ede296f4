package delta

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/lake/fileaudit"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// maxAudits bounds the versions tried where clean-up deletes files while they are read.
const maxAudits = 5

// Audit serves weir verify, and writes nothing. It examines the whole of the
// newest version, since a compaction mixes the job's rows with any others.
func (s *tableSink) Audit(ctx context.Context, r audit.Request, judge func(audit.Content) error) error {
	before := *r.Findings
	for attempt := 1; ; attempt++ {
		r.List, r.Counts = slices.Clone(before.List), maps.Clone(before.Counts)
		c, err := s.content(ctx, r)
		if attempt < maxAudits && (r.Counts[audit.MissingFile] > 0 || errors.Is(err, fs.ErrNotExist)) && s.hasMovedOn(ctx) {
			continue
		}
		if err != nil {
			return err
		}
		return judge(c)
	}
}

// hasMovedOn reports whether the table has a later version than the last one read.
func (s *tableSink) hasMovedOn(ctx context.Context) bool {
	version := s.log.Version
	newest := s.log.Fork()
	return newest.Refresh(ctx) == nil && newest.Version > version
}

func (s *tableSink) content(ctx context.Context, r audit.Request) (c audit.Content, _ error) {
	found, err := fileaudit.List(ctx, s.store)
	if err != nil {
		return c, err
	}
	c.Stored = r.Columns
	if c.Receipt, err = s.Receipt(ctx, r.Job); err != nil || c.Receipt == nil {
		return c, err
	}
	c.Others = s.otherReceipts(r)
	if err := s.auditFiles(ctx, r, &c); err != nil {
		return c, err
	}
	// A complete table has each row that its last batch wrote, and so can be counted.
	if s.upserts() && c.PositionsOnly == "" && (r.Mode != sink.Complete || s.Deletes()) {
		if err := s.auditKeys(ctx, r, &c); err != nil {
			return c, err
		}
	}
	return c, s.auditStrays(ctx, r, found)
}

// auditFiles checks the live files, and lends out the rows of the sound ones.
func (s *tableSink) auditFiles(ctx context.Context, r audit.Request, c *audit.Content) error {
	var files []fileaudit.File
	hidden := map[string]int64{}
	err := s.log.Snapshot().Files(ctx, func(f *deltalog.Add) error {
		file := listed(f)
		if v := f.DeletionVector; v != nil {
			hidden[file.Name] = v.Cardinality
			file.Deleted = func(ctx context.Context) (*roaring64.Bitmap, error) { return deltavector.Read(ctx, s.store, v) }
		}
		files = append(files, file)
		return nil
	})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(files, func(f fileaudit.File) bool { return !filepath.IsLocal(f.Name) || strings.Contains(f.Name, ":/") }) {
		c.PositionsOnly = "the table has files outside its folder, as a shallow clone does"
		return nil
	}
	slices.SortFunc(files, func(a, b fileaudit.File) int { return strings.Compare(a.Name, b.Name) })
	if files, _, err = fileaudit.Check(ctx, s.store, files, r); err != nil {
		return err
	}
	if files, err = s.checkVectors(ctx, r, files); err != nil {
		return err
	}
	for _, f := range files {
		c.Files, c.Rows = c.Files+1, c.Rows+f.Rows-hidden[f.Name]
	}
	columns, err := s.physicalColumns(r.Columns)
	c.Scan = fileaudit.Scanner(s.store, files, columns)
	return err
}

// checkVectors reports the files whose deletion vectors are missing or damaged, and returns the others.
func (s *tableSink) checkVectors(ctx context.Context, r audit.Request, files []fileaudit.File) (sound []fileaudit.File, _ error) {
	for _, f := range files {
		var err error
		if f.Deleted != nil {
			_, err = f.Deleted(ctx)
		}
		switch {
		case err == nil:
			sound = append(sound, f)
		case errors.Is(err, fs.ErrNotExist):
			r.Filef(audit.MissingFile, s.store.Path(f.Name), "lacks its deletion vector: %v", err)
		case errors.Is(err, deltavector.ErrDamaged):
			r.Filef(audit.DamagedFile, s.store.Path(f.Name), "cannot be read: %v", err)
		default:
			return nil, err
		}
	}
	return sound, nil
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
	table := s.log.Snapshot()
	strays, err := table.Unlisted(ctx, found)
	if err != nil {
		return err
	}
	var leftovers []string
	foreign := fileNames{}
	for _, name := range strays {
		switch {
		case !writersName.MatchString(path.Base(name)):
			foreign[name] = true
		case strings.HasSuffix(name, ".parquet"):
			leftovers = append(leftovers, name)
		}
	}
	// A converted table's files have any names, and may outlast their tombstones.
	if _, err := takeReplaced(ctx, table, foreign, table.FileExpiry()); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(foreign)) {
		r.Filef(audit.ForeignFile, s.store.Path(name), "is not in the table's log, so its rows are not in the table, and VACUUM will delete it; "+
			"move it elsewhere, since it may be their only copy")
	}
	if len(leftovers) == 0 {
		return nil
	}
	advice := "readers ignore those of a batch under way, of a killed writer or of an expired version, and weir maintain deletes the old ones"
	if r.Counts[audit.MissingFile]+r.Counts[audit.DamagedFile] > 0 {
		advice = "keep them, since they may have the only copy of the rows in missing or damaged files"
	}
	r.Filef(audit.Note, s.store.Path(leftovers[0]), "is not in the table's log, like %s: %s",
		units.Plural(int64(len(leftovers)-1), "more file", "more files"), advice)
	return nil
}
