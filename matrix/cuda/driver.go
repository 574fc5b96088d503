package cuda

import "github.com/gpumatrix/gpumatrix/matrix/version"

// floors holds the oldest Linux driver that starts each toolkit, oldest first, from
// NVIDIA's release notes. From CUDA 11 on, one floor serves a whole major version.
var floors = []struct{ toolkit, driver string }{
	{"9.0", "384.81"},
	{"9.1", "390.46"},
	{"9.2", "396.26"},
	{"10.0", "410.48"},
	{"10.1", "418.39"},
	{"10.2", "440.33"},
	{"11.0", "450.36.06"},
	{"11", "450.80.02"},
	{"12", "525.60.13"},
	{"13", "580"},
}

// DriverFloor is the oldest driver that starts a toolkit, or "" where that is not known.
func DriverFloor(toolkit string) string {
	for _, floor := range floors {
		if version.Matches(floor.toolkit, toolkit) {
			return floor.driver
		}
	}
	return ""
}

// DriverStarts reports whether a driver is not known to be too old for a toolkit.
func DriverStarts(driver, toolkit string) bool {
	floor := DriverFloor(toolkit)
	return floor == "" || version.CompareTo(driver, floor) >= 0
}

// NewestToolkit is the newest toolkit that a driver starts, or "" if it starts all that are known.
func NewestToolkit(driver string) string {
	newest := floors[0].toolkit
	for _, floor := range floors {
		if !DriverStarts(driver, floor.toolkit) {
			return newest
		}
		newest = floor.toolkit
	}
	return ""
}
