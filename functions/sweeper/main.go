// Command sweeper is the scheduled Lambda function that acts on deadlines.
package main

import "github.com/errand/errand/shared/service"

func main() { service.Sweeper() }
