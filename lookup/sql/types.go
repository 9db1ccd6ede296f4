package sql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/script"
)

var (
	tBoolean   = arrow.FixedWidthTypes.Boolean
	tTinyint   = arrow.PrimitiveTypes.Int8
	tSmallint  = arrow.PrimitiveTypes.Int16
	tInt       = arrow.PrimitiveTypes.Int32
	tBigint    = arrow.PrimitiveTypes.Int64
	tUnsigned  = &arrow.Decimal128Type{Precision: 20}
	tFloat     = arrow.PrimitiveTypes.Float32
	tDouble    = arrow.PrimitiveTypes.Float64
	tString    = arrow.BinaryTypes.String
	tBinary    = arrow.BinaryTypes.Binary
	tDate      = arrow.FixedWidthTypes.Date32
	tTimestamp = arrow.FixedWidthTypes.Timestamp_us
)

// These have the types that Spark's JDBC source gives. Any other is a STRING.
var (
	postgresTypes = map[string]arrow.DataType{
		"BOOL": tBoolean, "INT2": tSmallint, "INT4": tInt, "INT8": tBigint, "OID": tUnsigned, "FLOAT4": tFloat, "FLOAT8": tDouble,
		"BYTEA": tBinary, "BIT": tBinary, "VARBIT": tBinary,
		"DATE": tDate, "TIMESTAMP": tTimestamp, "TIMESTAMPTZ": tTimestamp, "TIME": tTimestamp, "TIMETZ": tTimestamp,
	}
	mysqlTypes = map[string]arrow.DataType{
		"TINYINT": tTinyint, "UNSIGNED TINYINT": tSmallint, "SMALLINT": tSmallint, "UNSIGNED SMALLINT": tInt,
		"MEDIUMINT": tInt, "UNSIGNED MEDIUMINT": tInt, "INT": tInt, "UNSIGNED INT": tBigint, "BIGINT": tBigint, "UNSIGNED BIGINT": tUnsigned,
		"FLOAT": tFloat, "DOUBLE": tDouble,
		"BIT": tBinary, "BINARY": tBinary, "VARBINARY": tBinary, "TINYBLOB": tBinary, "BLOB": tBinary, "MEDIUMBLOB": tBinary, "LONGBLOB": tBinary,
		"GEOMETRY": tBinary, "VECTOR": tBinary,
		"DATE": tDate, "YEAR": tDate, "DATETIME": tTimestamp, "TIMESTAMP": tTimestamp, "TIME": tTimestamp,
	}
)

// typeOf is nil for a column of SQLite's that has no type.
func typeOf(syntax script.Dialect, c sqldb.ResultColumn) arrow.DataType {
	if syntax == script.SQLite {
		return sqliteTypeOf(c.Type)
	}
	t := postgresTypes[c.Type]
	if syntax == script.MySQL {
		t = mysqlTypes[c.Type]
	}
	switch {
	case c.Type == "NUMERIC" || c.Type == "DECIMAL":
		t = decimalOf(c.Size, c.Scale)
	case c.Size == 1 && (c.Type == "BIT" || c.Type == "TINYINT"):
		t = tBoolean
	case t == nil:
		t = tString
	}
	if c.Array {
		return arrow.ListOf(t)
	}
	return t
}

// decimalOf keeps the whole digits of a type that is too wide, and rounds its fraction.
func decimalOf(precision, scale int) arrow.DataType {
	const most, defaultScale = 38, 18
	switch {
	case precision == 0:
		precision, scale = most, defaultScale
	case scale < 0:
		precision, scale = precision-scale, 0
	case precision > most:
		scale = max(scale-(precision-most), 0)
	}
	return &arrow.Decimal128Type{Precision: int32(min(max(precision, scale), most)), Scale: int32(min(scale, most))}
}

var sqliteDecimal = regexp.MustCompile(`^(?:DECIMAL|NUMERIC)\s*(?:\(\s*(\d{1,4})\s*(?:,\s*(\d{1,4})\s*)?\))?$`)

// sqliteTypeOf goes by the words in a declaration, as SQLite does. Its integers all have 64 bits.
func sqliteTypeOf(declared string) arrow.DataType {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(declared, word) })
	}
	if m := sqliteDecimal.FindStringSubmatch(declared); m != nil {
		// What is left out counts as zero.
		precision, _ := strconv.Atoi(m[1])
		scale, _ := strconv.Atoi(m[2])
		return decimalOf(precision, scale)
	}
	switch {
	case declared == "" || declared == "ANY":
		return nil
	case has("BOOL"):
		return tBoolean
	case has("INT"):
		return tBigint
	case has("CHAR", "CLOB", "TEXT"):
		return tString
	case has("BLOB"):
		return tBinary
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for these four letters.
		return tDouble
	case has("DATETIME", "TIMESTAMP"):
		return tTimestamp
	case declared == "DATE":
		return tDate
	}
	return tString
}

// typeOfValues takes the results of SQLite's typeof.
func typeOfValues(held []string) arrow.DataType {
	switch {
	case slices.Contains(held, "blob"):
		return tBinary
	case slices.Contains(held, "text"):
		return tString
	case slices.Contains(held, "real"):
		return tDouble
	case slices.Contains(held, "integer"):
		return tBigint
	}
	return tString
}

// isOrdered reports whether the database is sure to sort by a column.
func isOrdered(syntax script.Dialect, c sqldb.ResultColumn) bool {
	switch syntax {
	case script.Postgres:
		return postgresTypes[c.Type] != nil || slices.Contains([]string{"NUMERIC", "TEXT", "VARCHAR", "BPCHAR", "UUID", "JSONB"}, c.Type)
	case script.MySQL:
		large := []string{"BLOB", "TEXT", "JSON", "GEOMETRY", "VECTOR"}
		return !slices.ContainsFunc(large, func(word string) bool { return strings.HasSuffix(c.Type, word) })
	}
	return true
}
