// Command errand runs the service on one machine, and submits, watches and
// serves its tasks. "errand help" lists the commands. They are in the packages
// under internal, which internal/root puts together.
package main

import (
	"runtime/debug"

	"github.com/errand/errand/scripts/errand/internal/root"
)

// version is set by the Makefile.
var version string

func main() {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version // "go install" records the module's version
	}
	root.Main(version)
}
