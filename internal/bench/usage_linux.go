package bench

import (
	"math"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// cpuOf is a process's user and system time in milliseconds. It reads the clock that clock_getcpuclockid(3) names,
// since /proc counts in steps of 10 ms.
func cpuOf(pid int) float64 {
	var used unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|2), &used) != nil {
		return math.NaN()
	}
	return ms(time.Duration(used.Nano()))
}

// memoryOf is a process's resident memory in KiB, without mapped files.
func memoryOf(pid int) float64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return math.NaN()
	}
	status, err := process.NewStatus()
	if err != nil {
		return math.NaN()
	}
	return float64(status.RssAnon) / 1024
}
