package client

import (
	"encoding/json"

	"github.com/errand/errand/shared/task"
)

const (
	itemsStart = `{"items":[`
	itemsEnd   = `]}`
)

// itemList builds a body {"items":[…]} within the limit for one request. Any
// one valid item fits an empty list.
type itemList struct {
	body  []byte
	count int
}

func (l *itemList) fits(item json.RawMessage) bool {
	return len(l.body)+len(",")+len(item)+len(itemsEnd) <= task.MaxBodyBytes
}

func (l *itemList) add(item json.RawMessage) {
	if l.count == 0 {
		l.body = append(l.body, itemsStart...)
	} else {
		l.body = append(l.body, ',')
	}
	l.body = append(l.body, item...)
	l.count++
}

// take returns the finished body and empties the list. The next add overwrites the body.
func (l *itemList) take() []byte {
	body := append(l.body, itemsEnd...) //nolint:gocritic // The list keeps the array, on the next line.
	*l = itemList{body: body[:0]}
	return body
}
