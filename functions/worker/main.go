// Command worker runs the example programs. Copy it to start a worker of your own.
package main

import (
	"github.com/errand/errand/shared/examples"
	"github.com/errand/errand/shared/worker"
)

func main() {
	w := worker.New()
	examples.Register(w)
	w.Start()
}
