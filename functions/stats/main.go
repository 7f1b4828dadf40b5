// Command stats is the Lambda function that keeps Errand's statistics.
package main

import "github.com/errand/errand/shared/service/stats"

func main() { stats.Start() }
