package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb/column"
)

func (*mysql) Resolve(ctx context.Context, s *Session, n Name) (Name, error) {
	if n.Schema != "" {
		return n, nil
	}
	row, err := s.row(ctx, "SELECT DATABASE()")
	if err != nil {
		return n, err
	}
	if n.Schema = row[0]; n.Schema == "" {
		return n, errors.New("the URL names no database; add one, or write the table as DATABASE.NAME")
	}
	return n, nil
}

// literal is for catalog queries, which MariaDB answers without opening every
// table only if their conditions are constants.
func literal(text string) string { return string(appendMySQLString(nil, []byte(text))) }

func isTable(n Name) string {
	return fmt.Sprintf("TABLE_SCHEMA = %s AND TABLE_NAME = %s", literal(n.Schema), literal(n.Object))
}

// Locate reads from a table that seems to be missing or busy, and asks again.
// MariaDB's catalog does not wait for a session that creates or alters a table,
// while a read does, and keeps the next such session waiting.
func (m *mysql) Locate(ctx context.Context, s *Session, n Name) (Table, error) {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		t, engines, err := m.lookUp(ctx, s, n)
		if err != nil || !m.mariaDB.Load() {
			return t, err
		}
		busy, found := slices.Contains(engines, unknownEngine), false
		for i, name := range []Name{n, t.Positions()} {
			if engines[i] != "" && engines[i] != unknownEngine {
				continue
			}
			err := m.Pin(ctx, s, Table{Name: name})
			if IsTransient(err) || ctx.Err() != nil {
				return t, cmp.Or(err, context.Cause(ctx))
			}
			found = found || err == nil
		}
		switch {
		case !busy && (!found || attempt == attempts):
			return t, nil
		case attempt == attempts:
			return t, Transient(fmt.Errorf("the server cannot open the table or its %s; they are being changed, or are damaged", PositionsTable))
		}
	}
}

// unknownEngine stands for that of a table which the catalog could not open.
const unknownEngine = "?"

// lookUp takes the time of creation for an ID. It also returns the engines of the
// table and of its positions.
func (m *mysql) lookUp(ctx context.Context, s *Session, n Name) (t Table, engines []string, _ error) {
	t = Table{Name: n, Key: n.Object}
	if m.foldsTables.Load() {
		t.Key = strings.ToLower(t.Key)
	}
	if m.requiresKey.Load() {
		t.KeyRule = "sql_require_primary_key"
		if m.mariaDB.Load() {
			t.KeyRule = "innodb_force_primary_key"
		}
	}
	engineAndID := func(n Name) string {
		return "(SELECT CONCAT_WS(' ', IF(TABLE_TYPE LIKE '%VIEW', 'VIEW', COALESCE(ENGINE, '" + unknownEngine + "')), " +
			"FLOOR(UNIX_TIMESTAMP(CREATE_TIME))) FROM information_schema.TABLES WHERE " + isTable(n) + ")"
	}
	row, err := s.row(ctx, fmt.Sprintf(`SELECT %s, %s,
		(SELECT COUNT(*) FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = %s),
		(SELECT GROUP_CONCAT(ENGINE) FROM information_schema.ENGINES WHERE TRANSACTIONS = 'YES' AND SAVEPOINTS = 'YES')`,
		engineAndID(n), engineAndID(t.Positions()), literal(n.Schema)))
	if err != nil {
		return t, nil, err
	}
	row[0], t.ID, _ = strings.Cut(row[0], " ")
	row[1], t.Lineage, _ = strings.Cut(row[1], " ")
	t.Exists, t.HasPositions, t.SchemaExists = row[0] != "", row[1] != "", row[2] != "0"
	for i, name := range []string{"it", PositionsTable} {
		switch {
		case row[i] == "VIEW":
			t.Unfit = name + " is a view, whose tables may lack transactions; write to the table itself"
		case row[i] != "" && !strings.Contains(","+row[3]+",", ","+row[i]+","):
			t.Unfit = fmt.Sprintf("%s uses the engine %s, which has no transactions; run ALTER TABLE … ENGINE=InnoDB", name, row[i])
		}
	}
	return t, row[:2], nil
}

// Pin takes the metadata lock that any read takes.
func (m *mysql) Pin(ctx context.Context, s *Session, t Table) error {
	return s.Exec(ctx, "SELECT 1 FROM "+t.Name.SQL(m)+" LIMIT 0")
}

func (*mysql) Columns(ctx context.Context, s *Session, t Table) ([]Column, error) {
	rows, err := s.texts(ctx, `SELECT COLUMN_NAME, IS_NULLABLE, COLUMN_DEFAULT IS NOT NULL, EXTRA, DATA_TYPE, COLUMN_TYPE,
			CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, COALESCE(NUMERIC_SCALE, DATETIME_PRECISION), COLLATION_NAME
		FROM information_schema.COLUMNS WHERE `+isTable(t.Name)+` ORDER BY ORDINAL_POSITION`)
	columns := make([]Column, len(rows))
	for i, row := range rows {
		extra := strings.ToLower(row[3])
		columns[i] = Column{
			Name: row[0], NotNull: row[1] == "NO",
			Defaulted: row[2] == "1" || strings.Contains(extra, "auto_increment"),
			Generated: strings.Contains(extra, " generated"),
			Type:      mysqlType(strings.ToLower(row[4]), row[5], int(number(row[6])), int(number(row[7])), row[8]),
		}
		columns[i].Type.Name, columns[i].Type.NoNaN, columns[i].Type.NoInfinity = row[5], true, true
		if !comparesExactly(row[9], columns[i].Type) {
			columns[i].Loose = row[9]
		}
	}
	return columns, err
}

// comparesExactly allows for the values that a type refuses. Most binary collations
// still ignore trailing spaces.
func comparesExactly(collation string, t column.Type) bool {
	return collation == "" || t.Members != nil || t.Trims && strings.HasSuffix(collation, "_bin") ||
		strings.HasSuffix(collation, "_0900_bin") || strings.HasSuffix(collation, "_nopad_bin")
}

var (
	mysqlIntegerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
	enumMember       = regexp.MustCompile(`'((?:[^']|'')*)'`)
	enumEscapes      = strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

func mysqlType(family, full string, length, precision int, scale string) column.Type {
	if bits := mysqlIntegerBits[family]; bits > 0 {
		switch {
		case !strings.Contains(full, "unsigned"):
			return column.Integer(bits)
		case bits == 64:
			return column.Type{Kind: column.Decimal, Precision: 20}
		}
		return column.Type{Kind: column.Int, Max: 1<<bits - 1}
	}
	t := column.Type{Scale: int(number(scale))}
	switch family {
	case "bit":
		t.Kind, t.Max = column.Int, math.MaxInt64>>(63-min(precision, 63))
	case "year":
		t.Kind, t.Min, t.Max = column.Int, 1901, 2155
	case "float":
		t.Kind, t.Rounded = column.Float32, scale != ""
	case "double":
		t.Kind, t.Rounded = column.Float64, scale != ""
	case "decimal":
		t.Kind, t.Precision = column.Decimal, precision
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		t.Kind, t.Length, t.Trims = column.Text, length, family == "char"
	case "enum":
		// The server would take a member's number, or another letter case.
		t.Kind, t.Members = column.Text, []string{}
		for _, m := range enumMember.FindAllStringSubmatch(full, -1) {
			t.Members = append(t.Members, enumEscapes.Replace(m[1]))
		}
	case "binary":
		t.Kind, t.Length = column.Binary, length
	case "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		t.Kind = column.Binary
	case "date":
		t.Kind = column.Date
	case "datetime", "timestamp":
		t.Kind, t.Zoned = column.Timestamp, family == "timestamp"
	case "json":
		t.Kind = column.JSON
	case "time":
		t.Kind = column.Parsed
	case "set", "uuid", "inet4", "inet6":
		t.Kind, t.Scale = column.Parsed, column.Unlimited
	}
	return t
}

func (*mysql) ColumnType(t arrow.DataType, keys int) (string, bool) {
	// An index holds 3072 bytes, and a character may take four.
	switch {
	case t.ID() == arrow.DECIMAL128:
		d := t.(*arrow.Decimal128Type)
		return fmt.Sprintf("DECIMAL(%d,%d)", d.Precision, d.Scale), true
	case t.ID() == arrow.STRING && keys > 0:
		return fmt.Sprintf("VARCHAR(%d)", 768/keys), true
	case t.ID() == arrow.BINARY && keys > 0:
		return fmt.Sprintf("VARBINARY(%d)", 3072/keys), true
	}
	name, ok := map[arrow.Type]string{
		arrow.BOOL: "BOOLEAN", arrow.INT8: "TINYINT", arrow.INT16: "SMALLINT", arrow.INT32: "INT", arrow.INT64: "BIGINT",
		arrow.FLOAT32: "FLOAT", arrow.FLOAT64: "DOUBLE", arrow.STRING: "LONGTEXT", arrow.BINARY: "LONGBLOB",
		arrow.DATE32: "DATE", arrow.TIMESTAMP: "DATETIME(6)", arrow.LIST: "JSON", arrow.MAP: "JSON", arrow.STRUCT: "JSON",
	}[t.ID()]
	return name, ok
}

// UniqueKeys gives a part of a column, or an expression, a name that no key has.
func (*mysql) UniqueKeys(ctx context.Context, s *Session, t Table) ([]UniqueKey, error) {
	rows, err := s.texts(ctx, `SELECT INDEX_NAME, IF(SUB_PART IS NULL, COLUMN_NAME, ''), ''
		FROM information_schema.STATISTICS WHERE `+isTable(t.Name)+` AND NON_UNIQUE = 0 ORDER BY INDEX_NAME`)
	return uniqueKeys(rows), err
}

// Undefer has nothing to do, since MySQL defers no constraint.
func (*mysql) Undefer(context.Context, *Session, Table) ([]ForeignKey, error) { return nil, nil }

func (m *mysql) Call(ctx context.Context, s *Session, n Name, args int) (string, error) {
	schema := "DATABASE()"
	if n.Schema != "" {
		schema = literal(n.Schema)
	}
	rows, err := s.texts(ctx, fmt.Sprintf(`SELECT IF(ROUTINE_TYPE = 'PROCEDURE', 'CALL', 'DO') FROM information_schema.ROUTINES
		WHERE ROUTINE_SCHEMA = %s AND ROUTINE_NAME = %s ORDER BY 1`, schema, literal(n.Object)))
	if err != nil || len(rows) == 0 {
		return "", cmp.Or(err, noRoutine(n))
	}
	return fmt.Sprintf("%s %s(%s)", rows[0][0], n.SQL(m), Placeholders(m, 0, args)), nil
}
