package fanout

// KindLane is the kind of a lane's record. It is part of the stored format.
const KindLane = "lane"

// Pending is the number of the lane's members that wait for a slot. They have no records of their own yet.
func (l *Lane) Pending() int {
	if l.Stopped {
		return 0
	}
	return l.backlog()
}
