//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/testkit/testserver"
)

const (
	priceKeys = 16
	// repriceEvery is below the jobs' trigger, so a replay never finds the table as it was.
	repriceEvery = 200 * time.Millisecond
	noPrice      = "none"
)

// lookupSteps reads the table twice. The row with the key -1 tells its version,
// which decides every other answer, also that a key is missing.
func lookupSteps(tableName string) string {
	return fmt.Sprintf(`tables:
  prices: {sql: {connection: %s, table: %s}, refresh: 0s}
transforms:
  - query: |
      SELECT i.*, v.version, coalesce(p.price, '%s') AS price
      FROM input i
      CROSS JOIN (SELECT version FROM prices WHERE k = -1) v
      LEFT JOIN prices p ON p.k = pmod(i.amount, %d)
`, postgres, tableName, noPrice, priceKeys)
}

// priceOf gives a key's answer in a version of the table.
func priceOf(key int64, version int) string {
	if (key+int64(version))%5 == 0 {
		return noPrice
	}
	return fmt.Sprintf("%d in %d", key, version)
}

// prices is a lookup table in PostgreSQL, whose rows are all replaced again and again.
type prices struct {
	url, name string
	// committed has, for each version, a time at which the table had reached it.
	committed []time.Time
}

func createPrices(ctx context.Context, url, name string) (*prices, error) {
	p := &prices{url: url, name: name}
	if err := testserver.Exec(ctx, url, "CREATE TABLE "+name+" (k BIGINT PRIMARY KEY, version BIGINT, price TEXT)"); err != nil {
		return nil, err
	}
	return p, p.advance(ctx)
}

// advance commits the next version. It outlasts every outage, so each one has existed.
func (p *prices) advance(ctx context.Context) error {
	version := len(p.committed)
	insert := fmt.Sprintf("INSERT INTO %s VALUES (-1, %d, '')", p.name, version)
	for key := range int64(priceKeys) {
		if price := priceOf(key, version); price != noPrice {
			insert += fmt.Sprintf(", (%d, %d, '%s')", key, version, price)
		}
	}
	var refusal error
	err := await(ctx, "the lookup table takes a change", func() bool {
		refusal = testserver.Exec(ctx, p.url, "BEGIN", "DELETE FROM "+p.name, insert, "COMMIT")
		return refusal == nil
	})
	if err != nil {
		return errors.Join(err, refusal)
	}
	p.committed = append(p.committed, time.Now())
	return nil
}

// keepChanging advances the table until enough holds.
func (p *prices) keepChanging(ctx context.Context, enough func() bool) error {
	for !enough() {
		if err := p.advance(ctx); err != nil {
			return err
		}
		if err := sleep(ctx, repriceEvery); err != nil {
			return err
		}
	}
	return nil
}

// possible returns an error unless the table had a version after a record was sent.
func (p *prices) possible(version int, r record) error {
	switch {
	case version < 0 || version >= len(p.committed):
		return fmt.Errorf("the table never had version %d", version)
	case version+1 < len(p.committed) && p.committed[version+1].Before(r.sent):
		return fmt.Errorf("version %d was replaced %s before the record was sent", version, r.sent.Sub(p.committed[version+1]))
	}
	return nil
}

// answers takes each record's version from the job's first output. So all outputs
// must agree with that one, and with the table as it was in that version.
var answers = &view{
	name: "lookups",
	keys: "kafka_partition,kafka_offset", values: "version,price,id,event,amount,shard,note",
	model: func(e evidence) (table, error) {
		versions := map[string]int{}
		for line := range strings.Lines(e.outputs[0]) {
			key, values := cutKey(line, 2)
			text, _ := cutKey(values, 1)
			versions[key], _ = strconv.Atoi(text) // other text differs from the model's 0
		}
		want, found, used := table{}, findings{}, map[int]bool{}
		for _, r := range e.good() {
			version, answered := versions[r.key()]
			if err := e.prices.possible(version, r); answered && err != nil {
				found.add("impossible", "%q: %v", r.key(), err)
			}
			used[version] = true
			want[r.key()] = cells(version, priceOf((r.amount%priceKeys+priceKeys)%priceKeys, version), r.line())
		}
		if len(used) < 2 {
			return nil, errors.New("all answers are from one version of the table")
		}
		return want, found.err()
	},
}
