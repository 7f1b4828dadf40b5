// Command openapi works on the API's OpenAPI document. It runs in the web test module, so that programs that
// import Errand do not inherit a YAML reader and a validator.
//
//	openapi join     writes openapi.json from the YAML files beside it; `go generate` runs this
//	openapi check    checks HTTP exchanges against openapi.json; the API's tests run this
package main

import (
	"fmt"
	"log"
	"os"
)

// The paths are from the top of this module.
const (
	documentPath = "../../server/api/openapi.json"
	sourcesGlob  = "../../server/api/openapi/*.yaml"
)

func main() {
	if err := run(os.Args[len(os.Args)-1]); err != nil {
		log.Fatal(err)
	}
}

func run(command string) error {
	switch command {
	case "join":
		document, err := joinSources()
		if err != nil {
			return err
		}
		return os.WriteFile(documentPath, document, 0o644)
	case "check":
		return checkExchanges(os.Stdin, os.Stdout)
	default:
		return fmt.Errorf("%q is neither join nor check", command)
	}
}
