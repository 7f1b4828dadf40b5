// Command layer is the Go part of a Python or Node worker on Lambda. The script "start" runs it, with the worker's command.
package main

import (
	"os"

	"github.com/errand/errand/shared/service/serve"
)

func main() { serve.Lambda(os.Args[1:]) }
