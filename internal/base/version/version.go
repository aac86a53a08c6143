// Package version says which Fetchpoint this is.
package version

import "runtime/debug"

// stamped is set by the release build.
var stamped string

// String returns the release's version, or else the one that the go command recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); stamped == "" && ok && info.Main.Version != "" {
		return info.Main.Version
	}
	if stamped == "" {
		return "(devel)"
	}
	return stamped
}
