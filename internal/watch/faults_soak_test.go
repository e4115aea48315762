//go:build soak

package watch

import "testing"

func TestSoakTwentyThousandWatchesAreRearmed(t *testing.T) { testRearming(t, 20_000) }
