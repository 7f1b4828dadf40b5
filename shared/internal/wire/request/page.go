package request

// Page is one page of a list. It may be empty without being the last.
type Page[T any] struct {
	Items []T `json:"items"`
	// NextCursor is nil at the end.
	NextCursor *string `json:"next_cursor"`
}

// ItemsPage is the reply to an upload of items.
type ItemsPage struct {
	Page  string `json:"page"`
	Count int    `json:"count"`
}
