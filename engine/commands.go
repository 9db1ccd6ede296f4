package engine

import (
	"context"

	"github.com/weir/weir/internal/operator"
	"github.com/weir/weir/source"
)

// commands holds the reports that only the weir command gets.
type commands struct{ query Query }

func init() {
	operator.On = func(query any) operator.Commands { return commands{query.(Query)} }
}

// A Target says where [Reset] moves a job.
type Target struct {
	// Offsets, if set, gives the new positions of the input with that place in
	// [Query.Inputs], from what its source holds now. Partitions that it leaves
	// out stay where they are.
	Offsets func(input int, b source.Bounds) (source.Offsets, error)
	// SkipLost moves only the partitions that have lost offsets, past the loss.
	SkipLost bool
	// Sinks brings the sinks that lag, or have no receipt, up to the job's
	// position by reading their records again. It may go with SkipLost.
	Sinks bool
}

// Reset moves a query to other offsets and raises its epoch in every sink, which
// fences any copy that is still running. It removes no row and runs no action.
// It clears the state of dedups and joins, and so fails while a copy has that open.
//
// It is what a program calls where an error says to run weir reset.
func Reset(ctx context.Context, q Query, to Target) error {
	_, err := commands{q}.Reset(ctx, operator.Target(to), true)
	return err
}

// Adopt starts the sinks that have no receipt, or are behind a committed batch,
// at the job's position. They never get the records before it. That is also how
// a job takes over from Spark, which must have been stopped.
//
// It is what a program calls where an error says to run weir adopt.
func Adopt(ctx context.Context, q Query) error {
	_, err := commands{q}.Adopt(ctx, true)
	return err
}
