package durable

// BuiltInTenant is the tenant of the tasks that deliver hooks' events, which only admins see. Its name ends with a
// noncharacter, which every request refuses in a name, so no submission, token or limit can name it.
const BuiltInTenant = "(built-in)\ufdd0"

// ShownTenant returns a tenant's name as replies show it.
func ShownTenant(name string) string { return ShownQueue(name) }
