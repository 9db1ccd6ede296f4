package main

import (
	"context"
	"path/filepath"

	"github.com/weir/weir/benchmarks/internal/workload"
)

// lookingUp keeps every event, since each has its user.
const lookingUp = `{query: "SELECT e.*, name, plan FROM input e JOIN users USING (user_id)"}`

// gigabyteOfUsers gives the job a lookup table of four million rows of 250 bytes.
func gigabyteOfUsers(_ context.Context, s *site) error {
	s.tables = append(s.tables, "users: {parquet: {path: users.parquet}}")
	return workload.WriteUsers(filepath.Join(s.dir, "users.parquet"), 4*workload.KnownUsers, 230)
}
