// Command builtin is the Lambda function that serves Errand's built-in queue.
package main

import "github.com/errand/errand/shared/service/builtin"

func main() { builtin.Start() }
