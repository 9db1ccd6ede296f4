package delta

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/parquetfile"
	"github.com/weir/weir/internal/spark/textconv"
)

const defaultStatsColumns = 32

// statsColumns says how many of a file's columns have statistics in the log.
// Where the table needs them for some columns by name, all have them.
func statsColumns(p *deltalog.Protocol, m *deltalog.Metadata) int {
	if m == nil {
		return defaultStatsColumns
	}
	switch n, err := strconv.Atoi(m.Configuration.Get("delta.dataSkippingNumIndexedCols")); {
	case n < 0 || m.Configuration.Get("delta.dataSkippingStatsColumns") != "" || slices.Contains(p.WriterFeatures, "clustering"):
		return math.MaxInt
	case err != nil:
		return defaultStatsColumns
	default:
		return n
	}
}

// describer makes a file's statistics from so many of its columns, but for hidden ones.
func describer(indexed int, hidden []string) func(int64, []parquetfile.Summary) (string, error) {
	return func(rows int64, columns []parquetfile.Summary) (string, error) {
		columns = slices.DeleteFunc(columns, func(c parquetfile.Summary) bool { return slices.Contains(hidden, c.Path[0]) })
		return formatStats(rows, columns[:min(len(columns), indexed)])
	}
}

// A statsTree holds a value for each column, nested as the columns are.
type statsTree map[string]any

func (t statsTree) set(path []string, value any) {
	for _, name := range path[:len(path)-1] {
		if t[name] == nil {
			t[name] = statsTree{}
		}
		t = t[name].(statsTree)
	}
	t[path[len(path)-1]] = value
}

// formatStats gives each column true bounds, or none.
func formatStats(rows int64, columns []parquetfile.Summary) (string, error) {
	least, most, nulls := statsTree{}, statsTree{}, statsTree{}
	for _, c := range columns {
		nulls.set(c.Path, c.Nulls)
		if low, high := bound(c.Type, c.Min, false), bound(c.Type, c.Max, true); low != nil && high != nil {
			least.set(c.Path, low)
			most.set(c.Path, high)
		}
	}
	text, err := json.Marshal(statsTree{"numRecords": rows, "minValues": least, "maxValues": most, "nullCount": nulls})
	return string(text), err
}

// bound returns nil for a value that readers would not take as it is meant.
func bound(t arrow.DataType, value any, upper bool) any {
	switch v := value.(type) {
	case float64:
		if !math.IsInf(v, 0) {
			return v
		}
	case string:
		if t.ID() == arrow.STRING && utf8.ValidString(v) {
			return v
		}
	case *big.Int:
		return integerBound(t, v, upper)
	}
	return nil
}

func integerBound(t arrow.DataType, v *big.Int, upper bool) any {
	var at time.Time
	var form string
	switch t := t.(type) {
	case *arrow.BooleanType:
		return nil
	case *arrow.Decimal128Type:
		return json.Number(textconv.AppendDecimal(nil, decimal128.FromBigInt(v), t.Scale))
	case *arrow.Date32Type:
		at, form = arrow.Date32(v.Int64()).ToTime(), time.DateOnly
	case *arrow.TimestampType:
		// The log has only milliseconds, and not every reader allows for that.
		if at, form = time.UnixMicro(v.Int64()), "2006-01-02T15:04:05.000"; upper {
			at = at.Add(time.Millisecond - time.Microsecond)
		}
		if t.TimeZone != "" {
			form += "Z"
		}
	default:
		return v
	}
	if !printable(at) {
		return nil
	}
	return at.UTC().Format(form)
}

// printable reports whether every reader can parse the time's year.
func printable(t time.Time) bool { return t.UTC().Year() >= 1 && t.UTC().Year() <= 9999 }
