package api

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync"
)

// exchange asks for a check of a request or, if Status is set, of the reply to it.
type exchange struct {
	Method, URL         string
	Header, ReplyHeader http.Header
	Body, ReplyBody     string
	Status              int
}

// validator is a process that checks exchanges against openapi.json. It is built in another module, so that programs
// that import Errand do not inherit its libraries. It ends when the tests end and close its input.
type validator struct {
	mu        sync.Mutex
	exchanges *gob.Encoder
	verdicts  *gob.Decoder
}

var startValidator = sync.OnceValues(func() (*validator, error) {
	command := exec.Command("go", "run", "-C", "../../testing/web", "./openapi", "check")
	command.Stderr = os.Stderr
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	return &validator{exchanges: gob.NewEncoder(in), verdicts: gob.NewDecoder(out)}, errors.Join(inErr, outErr, command.Start())
})

func (e exchange) check(request *http.Request) error {
	v, err := startValidator()
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	e.Method, e.URL, e.Header = request.Method, request.URL.String(), request.Header
	var verdict string
	if err := errors.Join(v.exchanges.Encode(e), v.verdicts.Decode(&verdict)); err != nil {
		return fmt.Errorf("the OpenAPI validator has stopped: %w", err)
	}
	if verdict != "" {
		return errors.New(verdict)
	}
	return nil
}

// checkRequest checks a request that the service accepted against the document.
func checkRequest(request *http.Request, body string) error {
	return exchange{Body: body}.check(request)
}

func checkReply(request *http.Request, got response) error {
	return exchange{Status: got.status, ReplyHeader: got.header, ReplyBody: got.body}.check(request)
}
