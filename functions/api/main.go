// Command api is the Lambda function behind the HTTP API.
package main

import "github.com/errand/errand/shared/service"

func main() { service.API() }
