package job

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/sink"
)

// A badRecordLimit is a count, or a share such as 5%.
type badRecordLimit struct{ engine.BadRecordLimit }

func (b *badRecordLimit) UnmarshalText(text []byte) (err error) {
	number, isShare := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	if number = strings.TrimSpace(number); isShare {
		b.Percent, err = strconv.ParseFloat(number, 64)
	} else {
		b.Count, err = strconv.ParseInt(strings.ReplaceAll(number, "_", ""), 10, 64)
	}
	if inRange := b.Count >= 0 && b.Percent >= 0 && b.Percent <= 100; err != nil || !inRange {
		return errors.New("is neither a count such as 1000 nor a share of a batch from 0% to 100%, such as 5%")
	}
	return nil
}

// setBadRecords applies onBadRecord and maxBadRecords. Under permissive the
// format keeps the bad records, and a row that a sink refuses stops the job.
func (l *loader) setBadRecords(s *sourceSpec, in *engine.Input) {
	switch s.OnBadRecord {
	case "skip":
		in.OnBadRecord = engine.SkipBadRecord
	case "deadLetter":
		in.OnBadRecord = engine.DeadLetterBadRecord
		if l.spec.DeadLetter == nil && l.Sound(&l.spec.DeadLetter) {
			l.Errorf(&s.OnBadRecord, "deadLetter needs a sink for the bad records; add one to the job, such as deadLetter: {parquet: {path: rejected}}")
		}
	}
	if !l.Given(&s.MaxBadRecords) || !l.Sound(&s.OnBadRecord) {
		return
	}
	l.onlyWith(&s.MaxBadRecords, s.OnBadRecord != "fail", "an onBadRecord other than fail")
	in.MaxBadRecords = &s.MaxBadRecords.BadRecordLimit
	if s.OnBadRecord == "permissive" {
		in.MaxBadRecords.Column = "_corrupt_record"
	}
}

// deadLetter returns nil if the job has none, or after a mistake.
func (l *loader) deadLetter() sink.Sink {
	s := l.spec.DeadLetter
	if s == nil {
		return nil
	}
	used := !l.Sound(&l.spec.Sources) || l.deadLettersLate()
	for i := range l.spec.Sources {
		policy := &l.spec.Sources[i].OnBadRecord
		used = used || *policy == "deadLetter" || !l.Sound(policy)
	}
	l.onlyWith(&l.spec.DeadLetter, used, "onBadRecord: deadLetter in a source")
	if s.SQL != nil && s.SQL.Mode == "upsert" {
		l.Errorf(&s.SQL.Mode, "an upsert could replace one dead letter by another; remove this key")
	}
	built := l.sink(s)
	if built == nil {
		return nil
	}
	l.closeLater(built)
	if s.Console == nil && slices.ContainsFunc(l.job.Query.Sinks, func(o sink.Sink) bool { return o.String() == built.String() }) {
		l.Errorf(s, "a sink writes its rows to %s too; give the dead letters a place of their own", built)
	}
	return built
}
