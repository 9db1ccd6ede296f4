//go:build integration && long

package engine_test

import "testing"

func TestLongAReplacementSurvivesEveryFaultAtEveryOperation(t *testing.T) {
	replaceThroughFaults(t, 1)
	replaceThroughFaults(t, 2)
}
