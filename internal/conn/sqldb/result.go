package sqldb

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/internal/conn/sqldb/script"
)

// A ResultColumn is a column of a query's result.
type ResultColumn struct {
	Name string
	// Type is the database's name for it, or for an array's elements, in upper case.
	// SQLite gives the declaration whole, and nothing for an expression.
	Type  string
	Array bool
	// Size is a number's precision, or else the type's length, or 0. Scale goes with a precision.
	Size, Scale int
}

// Describe gives the columns of a SELECT, and reads none of its rows.
func (s *Session) Describe(ctx context.Context, query string, args []string) (columns []ResultColumn, err error) {
	query = "SELECT * FROM (\n" + query + "\n) weir_rows LIMIT 0"
	if s.db.dialect.Syntax() == script.Postgres {
		return s.describePostgres(ctx, query, args)
	}
	err = s.withRows(ctx, query, args, func(rows driver.Rows) error {
		for i, name := range rows.Columns() {
			c := ResultColumn{Name: name}
			if typed, ok := rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
				c.Type = strings.ToUpper(typed.ColumnTypeDatabaseTypeName(i))
			}
			if sized, ok := rows.(driver.RowsColumnTypePrecisionScale); ok && c.Type == "DECIMAL" {
				precision, scale, _ := sized.ColumnTypePrecisionScale(i)
				c.Size, c.Scale = int(precision), int(scale)
			}
			if s.db.dialect.Syntax() == script.MySQL {
				c.Size = cmp.Or(c.Size, mysqlLength(rows, i))
			}
			columns = append(columns, c)
		}
		return nil
	})
	return columns, err
}

// mysqlLength gives a column's length, which tells a BOOLEAN from a TINYINT, or 0.
// The server sends it, and the driver keeps it to itself.
func mysqlLength(rows driver.Rows, column int) int {
	member := func(v reflect.Value, name string) reflect.Value {
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		return v.FieldByName(name)
	}
	all := member(member(reflect.ValueOf(rows), "rs"), "columns")
	if all.Kind() != reflect.Slice || column >= all.Len() {
		return 0
	}
	if length := member(all.Index(column), "length"); length.CanUint() {
		return int(length.Uint())
	}
	return 0
}

// withRows runs a query through the driver alone, which spares each value a conversion.
func (s *Session) withRows(ctx context.Context, query string, args []string, use func(driver.Rows) error) error {
	values := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		values[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return s.explain(ctx, s.conn.Raw(func(conn any) error {
		statement, err := conn.(driver.ConnPrepareContext).PrepareContext(ctx, query)
		if err != nil {
			return err
		}
		rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, values)
		if err == nil {
			err = errors.Join(use(rows), rows.Close())
		}
		return errors.Join(err, statement.Close())
	}))
}

// withResult is withRows for PostgreSQL. The statement has no name, so no plan outlives a change of its table.
func (s *Session) withResult(ctx context.Context, query string, args []string, use func(*pgconn.ResultReader) error) error {
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = append([]byte{}, arg...)
	}
	return s.explain(ctx, s.withPgx(func(conn *pgx.Conn) error {
		result := conn.PgConn().ExecParams(ctx, query, values, nil, nil, nil)
		useErr := use(result)
		_, err := result.Close()
		return errors.Join(useErr, err)
	}))
}

func (s *Session) describePostgres(ctx context.Context, query string, args []string) (columns []ResultColumn, _ error) {
	var fields []pgconn.FieldDescription
	err := s.withResult(ctx, query, args, func(result *pgconn.ResultReader) error {
		fields = append(fields, result.FieldDescriptions()...)
		return nil
	})
	types := map[uint32][]string{}
	for i := 0; i < len(fields) && err == nil; i++ {
		f := fields[i]
		if types[f.DataTypeOID] == nil {
			types[f.DataTypeOID], err = s.row(ctx, `SELECT coalesce(base.typname, item.typname, t.typname)::text, (item.oid IS NOT NULL)::text FROM pg_type t
				LEFT JOIN pg_type item ON item.oid = t.typelem AND t.typinput = 'array_in'::regproc
				LEFT JOIN pg_type base ON base.oid = item.typbasetype WHERE t.oid = $1`, f.DataTypeOID)
			if err != nil {
				return nil, err
			}
		}
		c := ResultColumn{Name: f.Name, Type: strings.ToUpper(types[f.DataTypeOID][0]), Array: types[f.DataTypeOID][1] == "true"}
		if numeric, _ := postgresType(pgtype.NumericOID, int(f.TypeModifier)); c.Type == "NUMERIC" && numeric.Precision > 0 {
			c.Size, c.Scale = numeric.Precision, numeric.Scale
		} else if c.Type == "BIT" {
			c.Size = int(f.TypeModifier)
		}
		columns = append(columns, c)
	}
	return columns, err
}

// postgresTexts has the server write its values in one way, whatever its settings.
const postgresTexts = "SELECT set_config('DateStyle', 'ISO', true), set_config('extra_float_digits', '3', true), set_config('bytea_output', 'hex', true)"

// Texts visits each row of a query that a [Session.Snapshot] runs, with every value as the
// database writes it and a null as nil. The values are valid only during the visit.
// An error of visit's is returned as it is.
func (s *Session) Texts(ctx context.Context, query string, args []string, visit func(values [][]byte) error) error {
	// Closing a result reads it to its end, unless its context has ended.
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var visitErr error
	each := func(values [][]byte) bool {
		if visitErr = visit(values); visitErr != nil {
			s.Taint()
			stop()
		}
		return visitErr == nil
	}
	var err error
	if s.db.dialect.Syntax() != script.Postgres {
		err = s.withRows(reading, query, args, func(rows driver.Rows) error { return eachAsText(rows, each) })
	} else if err = s.Exec(ctx, postgresTexts); err == nil {
		err = s.withResult(reading, query, args, func(result *pgconn.ResultReader) error {
			for more := true; more; {
				more = result.NextRow() && each(result.Values())
			}
			return nil
		})
	}
	if visitErr != nil {
		return visitErr
	}
	return err
}

func eachAsText(rows driver.Rows, each func([][]byte) bool) error {
	count := len(rows.Columns())
	values, texts, buffers := make([]driver.Value, count), make([][]byte, count), make([][]byte, count)
	for i := range buffers {
		buffers[i] = []byte{} // an empty text is no null
	}
	for {
		if err := rows.Next(values); err == io.EOF { //nolint:errorlint // one that is wrapped is the connection's
			return nil
		} else if err != nil {
			return err
		}
		for i, value := range values {
			if texts[i] = nil; value != nil {
				buffers[i] = appendValue(buffers[i][:0], value)
				texts[i] = buffers[i]
			}
		}
		if !each(texts) {
			return nil
		}
	}
}

func appendValue(to []byte, value driver.Value) []byte {
	switch v := value.(type) {
	case []byte:
		return append(to, v...)
	case string:
		return append(to, v...)
	case int64:
		return strconv.AppendInt(to, v, 10)
	case float32:
		return strconv.AppendFloat(to, float64(v), 'g', -1, 32)
	case float64:
		return strconv.AppendFloat(to, v, 'g', -1, 64)
	}
	return fmt.Append(to, value)
}
