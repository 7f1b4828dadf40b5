package identity

import "github.com/google/uuid"

// deliveryVersion is the UUID version of deliveries' ids. All other ids are of version 4 or 8.
const deliveryVersion = 5

// OfDelivery returns the id of the task that delivers an event to a URL or a bus. Only admins may see such a task,
// so its id is a UUID of a version that no other has, and the API can refuse other callers without a read.
func OfDelivery(eventID string) string {
	return uuid.NewSHA1(uuid.Nil, []byte(eventID)).String()
}

// IsDelivery reports whether id came from OfDelivery.
func IsDelivery(id string) bool {
	parsed, err := uuid.Parse(id)
	return err == nil && parsed.Version() == deliveryVersion
}
