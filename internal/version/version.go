// Package version names the build of ticketd that is running.
package version

import "runtime/debug"

// release is set by the linker:
//
//	go build -ldflags "-X github.com/ticketd/ticketd/internal/version.release=v1.2.3"
var release string

// String returns the linker's value, else the module version that the go
// command recorded, else "dev".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
