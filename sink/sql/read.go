package sql

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/script"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/textconv"
)

// readBytes is about the size of each record that ReadRows gives.
const readBytes = 1 << 20

// ReadRows implements [sink.RowReader], for the types that dead letters have. It reads the whole table.
func (s *tableSink) ReadRows(ctx context.Context, _ string, schema *arrow.Schema, visit func(arrow.Record) error) error {
	return s.look(ctx, func(session *sqldb.Session, table sqldb.Table) error {
		if !table.Exists {
			return nil
		}
		if err := session.Snapshot(ctx); err != nil {
			return err
		}
		from := " FROM " + table.Name.SQL(s.dialect)
		stored, err := session.Describe(ctx, "SELECT *"+from, nil)
		if err != nil {
			return err
		}
		r := rowsReader{visit: visit}
		for _, f := range schema.Fields() {
			at := find(stored, s.columnFor(f.Name), func(c sqldb.ResultColumn) string { return c.Name })
			if at < 0 {
				return fmt.Errorf("the table does not keep the column %s", f.Name)
			}
			r.columns = append(r.columns, stored[at])
		}
		if r.rows, err = column.NewTable(schema); err != nil {
			return err
		}
		selected := sqldb.List(r.columns, ", ", func(c sqldb.ResultColumn) string {
			if s.dialect.Syntax() == script.SQLite {
				return "+" + s.dialect.Quote(c.Name) // the driver would rewrite a text whose column is declared a time
			}
			return s.dialect.Quote(c.Name)
		})
		r.hexBytes = s.dialect.Syntax() == script.Postgres
		if err := session.Texts(ctx, "SELECT "+selected+from, nil, r.add); err != nil {
			return err
		}
		return r.flush()
	})
}

// columnFor names the column that takes a field, or none.
func (s *tableSink) columnFor(field string) string {
	if len(s.config.Mapping) == 0 {
		return field
	}
	if at := find(s.config.Mapping, field, func(m Mapping) string { return m.Field }); at >= 0 {
		return s.config.Mapping[at].Column
	}
	return ""
}

// A rowsReader gathers rows, as the database writes them, into records.
type rowsReader struct {
	columns []sqldb.ResultColumn
	// hexBytes says that a BYTEA comes as hex.
	hexBytes bool
	rows     *column.Table
	size     int
	visit    func(arrow.Record) error
}

func (r *rowsReader) add(values [][]byte) error {
	for i, text := range values {
		if err := r.addValue(r.rows.Children()[i], r.columns[i], text); err != nil {
			return fmt.Errorf("column %s: %w", r.columns[i].Name, err)
		}
		r.size += len(text) + 8
	}
	r.rows.EndStruct()
	if r.size < readBytes {
		return nil
	}
	return r.flush()
}

func (r *rowsReader) flush() error {
	defer r.rows.Reset()
	record, err := r.rows.Record()
	if err != nil || r.size == 0 {
		return err
	}
	r.size = 0
	return r.visit(record)
}

var utc = textconv.NewZone(time.UTC)

func (r *rowsReader) addValue(to *column.Builder, from sqldb.ResultColumn, text []byte) (err error) {
	if text == nil {
		to.AppendNull()
		return nil
	}
	var n int64
	switch t := to.Field().Type; t.ID() {
	case arrow.STRING, arrow.BINARY:
		if r.hexBytes && strings.EqualFold(from.Type, "BYTEA") {
			text, err = hex.AppendDecode(nil, bytes.TrimPrefix(text, []byte(`\x`)))
		}
		to.AppendBytes(text)
	case arrow.INT32:
		n, err = textconv.Int(text, 32)
		to.AppendInt32(int32(n))
	case arrow.INT64:
		n, err = textconv.Int(text, 64)
		to.AppendInt64(n)
	case arrow.TIMESTAMP:
		n, err = textconv.Timestamp(text, utc)
		to.AppendInt64(n)
	case arrow.LIST:
		err = addHeaders(to, text)
	default:
		err = fmt.Errorf("a %s cannot be read back", ddl.FormatType(t))
	}
	return err
}

// addHeaders reads the JSON of a list of keys and values.
func addHeaders(to *column.Builder, text []byte) error {
	var headers []struct {
		Key   string `json:"key"`
		Value []byte `json:"value"`
	}
	entry := to.Children()[0]
	if len(entry.Children()) != 2 {
		return fmt.Errorf("a %s cannot be read back", ddl.FormatType(to.Field().Type))
	}
	if err := json.Unmarshal(text, &headers); err != nil {
		return err
	}
	for _, h := range headers {
		entry.Children()[0].AppendString(h.Key)
		if h.Value == nil {
			entry.Children()[1].AppendNull()
		} else {
			entry.Children()[1].AppendBytes(h.Value)
		}
		entry.EndStruct()
	}
	to.EndList()
	return nil
}
