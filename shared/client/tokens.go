package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/errand/errand/shared/internal/wire/identity"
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
	// The text may be the token itself, so it goes into neither a URL nor the error.
	if !identity.IsID(tokenID) {
		return task.ErrNotFound.Problemf("there is no such token: a token's id is a UUID in lower case")
	}
	_, err := c.send(ctx, call{method: http.MethodDelete, path: "/v1/tokens/" + tokenID})
	return err
}
