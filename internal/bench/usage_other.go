//go:build !linux

package bench

import "math"

// CPU time and memory are read only on Linux. Elsewhere their figures are left out.

func cpuOf(int) float64    { return math.NaN() }
func memoryOf(int) float64 { return math.NaN() }
