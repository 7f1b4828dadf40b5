// Command worker serves ratedapi.Program, so that a test can run it as a Lambda function.
package main

import (
	"github.com/errand/errand/shared/internal/testing/ratedapi"
	"github.com/errand/errand/shared/worker"
)

func main() {
	w := worker.New()
	ratedapi.Register(w)
	w.Start()
}
