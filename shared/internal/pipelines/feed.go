package pipelines

import "github.com/errand/errand/shared/internal/store/port"

// KindHead is the kind of a pipeline's main record, which the change feed follows.
const KindHead = kindHead

// ScopeOf returns the scope of the pipeline whose main record this is. It returns false if the pipeline is deleted or unreadable.
func (s *Service) ScopeOf(record port.Record) (Scope, bool) {
	stored, err := s.heads.Decode(record)
	if err != nil || !stored.Value.exists() {
		return Scope{}, false
	}
	return Scope{TenantID: stored.Value.TenantID, Namespace: stored.Value.Namespace}, true
}
