package cli

import (
	"fmt"
	"iter"
)

// Notef prints a note for a person. With --json it prints nothing.
func (a *App) Notef(format string, args ...any) {
	if !a.JSON {
		a.Notes.Linef(format, args...)
	}
}

// Warnf says what the user should know, though the command goes on.
func (a *App) Warnf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); a.JSON {
		a.Notes.JSON(map[string]string{"warning": text})
	} else {
		a.Notes.Linef("%s", text)
	}
}

// Listing is how a list looks to a person.
type Listing[T any] struct {
	Header []string
	Row    func(T) []string
	// None is said in place of an empty table.
	None string
}

// PrintList prints a table, or one JSON value a line.
func PrintList[T any](a *App, items iter.Seq2[T, error], list Listing[T]) error {
	table, empty := a.Out.Table(list.Header...), true
	defer table.Flush()
	for item, err := range items {
		if err != nil {
			return err
		}
		if empty = false; a.JSON {
			a.Out.JSON(item)
		} else {
			table.Row(list.Row(item)...)
		}
		if table.Full() {
			table.Flush()
		}
	}
	if empty {
		a.Notef("%s", list.None)
	}
	return nil
}

// screenRows is how many rows of a long list a terminal gets without --limit.
const screenRows = 50

// PrintFirst is PrintList for at most limit items, and says if there were more.
// Without a limit, only a table on a terminal is cut: a script gets everything.
func PrintFirst[T any](a *App, limit int, items iter.Seq2[T, error], list Listing[T]) error {
	if limit == 0 && !a.JSON && a.Out.IsTerminal() {
		limit = screenRows
	}
	count, more := 0, false
	err := PrintList(a, func(yield func(T, error) bool) {
		for item, err := range items {
			if more = err == nil && limit > 0 && count == limit; more || !yield(item, err) {
				return
			}
			count++
		}
	}, list)
	if more {
		a.Notef("There are more than these %d. Raise --limit to see them.", limit)
	}
	return err
}

// ListOf lets PrintList print a slice.
func ListOf[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
