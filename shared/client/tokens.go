package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/errand/errand/shared/internal/wire/identity"
	"github.com/errand/errand/shared/task"
)

// CreateToken makes a token. Its Secret is in this reply and nowhere else. If the
// error is not a refusal, the token may have been made all the same: Tokens lists it.
func (c *Client) CreateToken(ctx context.Context, grant task.Grant) (task.Token, error) {
	create := post("/v1/tokens", grant)
	create.once = true
	token, _, err := fetch[task.Token](ctx, c, create, nil)
	return token, err
}

// Tokens yields the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) iter.Seq2[task.Token, error] {
	return each[task.Token](ctx, c, get("/v1/tokens", nil))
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
