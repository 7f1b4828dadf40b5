// Receiver is a small server for a hook's requests. It verifies each one with the secret in HOOK_SECRET, and prints its event.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

func main() {
	verifier, err := standardwebhooks.NewWebhook(os.Getenv("HOOK_SECRET"))
	if err != nil {
		log.Fatalf("HOOK_SECRET: %v", err)
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:9000", receive(verifier, os.Stdout)))
}

func receive(verifier *standardwebhooks.Webhook, out io.Writer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 4<<20))
		if err == nil {
			err = verifier.Verify(body, r.Header)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		// An event may come more than once, always with the same id.
		fmt.Fprintf(out, "%s %s\n", r.Header.Get("webhook-id"), body)
	}
}
