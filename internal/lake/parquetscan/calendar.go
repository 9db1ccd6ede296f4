package parquetscan

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/format"
)

const (
	microsPerDay = 24 * 60 * 60 * 1_000_000
	// julianEpoch is the Julian day number of 1970-01-01.
	julianEpoch = 2_440_588
	// gregorianStart is 1582-10-15, and standardTime 1900-01-01, in days since 1970.
	gregorianStart, standardTime = -141_427, -25_567
)

// A calendar says how a file counts old dates. Spark 2, and later ones when they
// are told to, use the hybrid one: Julian before October 1582, and with other
// offsets for time zones before 1900.
type calendar struct {
	hybrid, hybridInt96 bool
	inUTC               bool
}

func calendarOf(metadata []format.KeyValue) calendar {
	keys := map[string]string{}
	for _, pair := range metadata {
		keys[pair.Key] = pair.Value
	}
	version, bySpark := keys["org.apache.spark.version"]
	_, legacy := keys["org.apache.spark.legacyDateTime"]
	_, legacyInt96 := keys["org.apache.spark.legacyINT96"]
	return calendar{
		hybrid:      bySpark && (version < "3.0.0" || legacy),
		hybridInt96: bySpark && (version < "3.1.0" || legacyInt96),
		inUTC:       slices.Contains([]string{"UTC", "Etc/UTC", "GMT", "Z"}, keys["org.apache.spark.timeZone"]),
	}
}

func (c calendar) dates() conversion {
	if !c.hybrid {
		return nil
	}
	return each(func(day int32) (int32, bool) { return int32(gregorianDay(int64(day))), true })
}

// times adds the change of calendar, if there is one, to a conversion into microseconds.
func (c calendar) times(hybrid bool, toMicros conversion) conversion {
	if !hybrid {
		return toMicros
	}
	return func(v values) (_ values, err error) {
		if toMicros != nil {
			if v, err = toMicros(v); err != nil {
				return v, err
			}
		}
		micros := arrow.GetData[int64](v.data)[:v.count]
		for i, at := range micros {
			day := floorDiv(at, microsPerDay)
			if day < standardTime && !c.inUTC {
				return v, errors.New("a time before 1900 is in Spark's legacy calendar, whose offsets Weir does not know; " +
					"rewrite the file with Spark 3.1 or later")
			}
			micros[i] += (gregorianDay(day) - day) * microsPerDay
		}
		return v, nil
	}
}

// gregorianDay gives the day that has the same year, month and day of the month
// in the proleptic Gregorian calendar as the given one has in the hybrid one.
func gregorianDay(day int64) int64 {
	if day >= gregorianStart {
		return day
	}
	const daysInFourYears, marchOfYearZero = 1461, -719_470
	day -= marchOfYearZero
	year := floorDiv(4*day+3, daysInFourYears)
	sinceMarch := day - floorDiv(year*daysInFourYears, 4)
	return time.Date(int(year), time.March, 1+int(sinceMarch), 0, 0, 0, 0, time.UTC).Unix() / (24 * 60 * 60)
}

// julianTimestamp reads an INT96: the nanoseconds of a day, then its Julian number.
func julianTimestamp(v []byte) (int64, bool) {
	nanos, day := int64(binary.LittleEndian.Uint64(v)), int64(int32(binary.LittleEndian.Uint32(v[8:])))
	return (day-julianEpoch)*microsPerDay + floorDiv(nanos, 1000), true
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
