package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/errand/errand/shared/task"
)

// CreateToken makes a token. Its Secret is in this reply and nowhere else. After
// an error that is no refusal a token may exist, which Tokens would show.
func (c *Client) CreateToken(ctx context.Context, grant task.Grant) (task.Token, error) {
	create, err := post("/v1/tokens", grant)
	if err != nil {
		return task.Token{}, err
	}
	create.once = true
	return fetch[task.Token](ctx, c, create)
}

// Tokens yields the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) iter.Seq2[task.Token, error] {
	return each[task.Token](ctx, c, call{method: http.MethodGet, path: "/v1/tokens"})
}

// RevokeToken ends a token's access, within a minute.
func (c *Client) RevokeToken(ctx context.Context, tokenID string) error {
	if strings.Trim(tokenID, ".") == "" { // in a path, these would name another route
		return task.ErrNotFound.Problemf("there is no token %q", tokenID)
	}
	_, err := c.send(ctx, call{method: http.MethodDelete, path: "/v1/tokens/" + url.PathEscape(tokenID)})
	return err
}
