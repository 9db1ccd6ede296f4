//go:build integration && long

package delta_test

import "testing"

func TestLongATableOfTenThousandBatchesStaysTidy(t *testing.T) {
	for name, properties := range map[string]string{"usual retention": "", "no retention": nothingKept} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			manyBatches(t, 10_000, 400, properties)
		})
	}
}
