package machine

// cursor is a place in the order of a batch's activations.
type cursor struct {
	// row is the index of the next row.
	row       int
	watermark Watermark
	// fired is the last timer that plan has looked past. It is still in the state, since it has not been applied yet.
	fired timerRef
}

// event is one activation to come: a timer if timerRef is set, and otherwise the row with this index.
type event struct {
	row      int
	timerRef timerRef
}

func (e event) isTimer() bool { return e.timerRef.keyEntry != nil }

func (e event) key(batch *Batch) string {
	if e.isTimer() {
		return e.timerRef.keyEntry.key
	}
	return batch.Rows[e.row].Key
}

func (e event) timeUS(batch *Batch) int64 {
	if e.isTimer() {
		return e.timerRef.atUS
	}
	return batch.Rows[e.row].TimeUS
}

// seek moves to the next activation, over late rows and rises of the watermark.
// It finds none once the batch and its timers are done.
func (c *cursor) seek(batch *Batch, state *State) (next event, found bool) {
	for {
		rowsDone := c.row >= len(batch.Rows)
		if batch.LatenessUS != nil {
			if due, isDue := c.dueTimer(state); isDue {
				return due, true
			}
		}
		if rowsDone {
			c.watermark = batch.afterRows(c.watermark)
			return c.dueTimer(state)
		}
		if !c.watermark.isLate(batch.Rows[c.row].TimeUS) {
			return event{row: c.row}, true
		}
		c.row++
	}
}

func (c *cursor) dueTimer(state *State) (due event, isDue bool) {
	next, found := state.nextTimer(c.fired)
	return event{timerRef: next}, found && c.watermark.isDue(next.atUS)
}

// passRow moves past the row that seek found.
func (c *cursor) passRow(batch *Batch) {
	c.watermark = batch.afterRow(c.watermark, c.row)
	c.row++
}
