package api

import (
	"net/http"

	"github.com/errand/errand/shared/internal/wire/request"
)

func (s *server) tokenRoutes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/tokens", allow: admins, body: true, handle: s.createToken},
		{method: http.MethodGet, path: "/v1/tokens", allow: admins, query: []string{"limit", "cursor"}, handle: s.listTokens},
		{method: http.MethodDelete, path: "/v1/tokens/{id}", allow: admins, handle: s.revokeToken},
		{method: http.MethodGet, path: "/v1/whoami", allow: anyToken, handle: whoami},
	}
}

func (s *server) createToken(c *call) (reply, error) {
	grant, err := request.Grant(c.body)
	if err != nil {
		return reply{}, err
	}
	token, err := s.Tokens.Create(c.ctx, grant)
	return reply{http.StatusCreated, &token}, err
}

func (s *server) listTokens(c *call) (reply, error) {
	paging, err := c.paging()
	if err != nil {
		return reply{}, err
	}
	page, err := s.Tokens.List(c.ctx, paging.Limit, paging.Cursor)
	return reply{http.StatusOK, &page}, err
}

func (s *server) revokeToken(c *call) (reply, error) {
	return reply{status: http.StatusNoContent}, s.Tokens.Revoke(c.ctx, c.id)
}

func whoami(c *call) (reply, error) {
	return reply{http.StatusOK, &c.grant}, nil
}
