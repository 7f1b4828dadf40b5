package port

// Priority says which of a queue's messages go first.
type Priority uint8

// The priorities. Their numbers are stored.
const (
	Normal Priority = iota
	High
	Low
	PriorityCount
)

// While higher priorities have messages, a lower one still gets one receive in this many.
const (
	normalShare = 10
	lowShare    = 21
)

// ReceiveOrder returns the order in which a queue's nth receive, counted from 1, tries
// the priorities. It is from high to low, except that each lower one goes first now and then.
func ReceiveOrder(n uint64) [PriorityCount]Priority {
	switch {
	case n%lowShare == 0:
		return [...]Priority{Low, High, Normal}
	case n%normalShare == 0:
		return [...]Priority{Normal, High, Low}
	default:
		return [...]Priority{High, Normal, Low}
	}
}
