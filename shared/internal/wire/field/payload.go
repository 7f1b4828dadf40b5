package field

import (
	"errors"

	"github.com/errand/errand/shared/internal/wire/canon"
)

// Payload checks a JSON value that was built in Go and returns its canonical
// bytes. The error calls it by noun.
func Payload(noun string, raw []byte, maxBytes int) ([]byte, error) {
	if len(raw) == 0 {
		return nil, errors.New(noun + " is required; JSON null stands for nothing")
	}
	var value []byte
	if err := canon.Read(raw, func(r *canon.Reader) { value = r.Value(noun, maxBytes) }); err != nil {
		return nil, err
	}
	return value, nil
}
