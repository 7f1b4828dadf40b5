package task

import "time"

// Role is what a token may do.
type Role string

// The roles.
const (
	RoleClient Role = "client" // submits, reads, cancels and retries within its scope
	RoleReader Role = "reader" // reads within its scope
	RoleWorker Role = "worker" // claims from its queues, for all tenants
	RoleAdmin  Role = "admin"
)

// Grant is the access that a token gives.
type Grant struct {
	Role Role `json:"role"`
	// TenantID and Namespace narrow a client or a reader; empty means all.
	TenantID  string `json:"tenant_id,omitzero"`
	Namespace string `json:"namespace,omitzero"`
	// Queues are a worker's.
	Queues []string `json:"queues,omitzero"`
	// Name is a note for operators.
	Name string `json:"name,omitzero"`
	// ExpiresAt is zero for a token that lasts until it is revoked.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Token describes a bearer token.
type Token struct {
	TokenID string `json:"token_id"`
	Grant
	CreatedAt time.Time `json:"created_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// Secret is the bearer token itself. Only the reply to its creation has it.
	Secret string `json:"token,omitzero"`
}
