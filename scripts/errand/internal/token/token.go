// Package token has "errand token", which manages access tokens.
package token

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/scripts/errand/internal/cli"
	"github.com/errand/errand/scripts/errand/internal/display"
	"github.com/errand/errand/shared/client"
	"github.com/errand/errand/shared/service/bootstrap"
	"github.com/errand/errand/shared/task"
)

// Commands returns the commands of this package.
func Commands(a *cli.App) []*cobra.Command { return cli.Operate.List(tokenCommand(a)) }

func tokenCommand(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke access tokens",
		Long:  "Create, list and revoke access tokens. All but bootstrap need an admin's token in ERRAND_TOKEN.",
		Example: `  export ERRAND_TOKEN=$(errand token bootstrap --stack Errand)
  errand token create --role client --tenant acme`,
	}
	cmd.AddCommand(createCommand(a), listCommand(a), revokeCommand(a), bootstrapCommand(a))
	return cmd
}

func createCommand(a *cli.App) *cobra.Command {
	var grant task.Grant
	cmd := &cobra.Command{
		Use:   "create --role ROLE",
		Short: "Make a token and print it",
		Long: `Make a token and print it. Only its hash is stored, so it cannot be shown again.

  client   submits, reads, cancels and retries, for one tenant or for all
  reader   reads, for one tenant or for all
  worker   serves the named queues, for all tenants
  admin    does everything`,
		Example: `  errand token create --role client --tenant acme --name "billing service"
  errand token create --role worker --queue images --queue video
  errand token create --role reader --expires-at 2030-01-31T00:00:00Z`,
		Args: cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			if grant.Role == "" {
				return cli.Usagef("give --role client, reader, worker or admin")
			}
			token, err := c.CreateToken(ctx, grant)
			if err == nil {
				printSecret(a, token)
			}
			return cli.BlameFlags(err)
		}),
	}
	cli.ChoiceFlag(cmd, &grant.Role, "role", "the token's `ROLE`", task.RoleClient, task.RoleReader, task.RoleWorker, task.RoleAdmin)
	cli.TimeFlag(cmd, &grant.ExpiresAt, "expires-at", "the `TIME` when the token stops working (default: never)")
	flags := cmd.Flags()
	flags.StringVar(&grant.TenantID, "tenant", "", "confine a client or a reader to the tenant `NAME`")
	flags.StringVar(&grant.Namespace, "namespace", "", "confine it further to the namespace `NAME`")
	flags.StringArrayVar(&grant.Queues, "queue", nil, "a `QUEUE` that a worker may serve; repeatable")
	flags.StringVar(&grant.Name, "name", "", "a `NOTE` on what the token is for")
	return cmd
}

func printSecret(a *cli.App, token task.Token) {
	if a.JSON {
		a.Out.JSON(token)
	} else {
		a.Out.Linef("%s", token.Secret)
	}
}

func listCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the tokens, without their secrets",
		Example: "  errand token list",
		Args:    cobra.NoArgs,
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return cli.PrintList(a, c.Tokens(ctx), cli.Listing[task.Token]{
				Header: []string{"TOKEN ID", "ROLE", "TENANT", "NAMESPACE", "QUEUES", "NAME", "CREATED", "STATUS"},
				None:   `There are no tokens. "errand token create" makes one.`,
				Row: func(t task.Token) []string {
					queues := display.Brief(strings.Join(t.Queues, ", "))
					return []string{t.TokenID, string(t.Role), t.TenantID, t.Namespace, queues, t.Name, display.Time(t.CreatedAt), tokenStatus(t)}
				},
			})
		}),
	}
}

func tokenStatus(t task.Token) string {
	switch {
	case !t.RevokedAt.IsZero():
		return "revoked " + display.Time(t.RevokedAt)
	case t.ExpiresAt.IsZero():
		return "active"
	case t.ExpiresAt.After(time.Now()):
		return "active until " + display.Time(t.ExpiresAt)
	default:
		return "expired " + display.Time(t.ExpiresAt)
	}
}

// revocation is what --json prints for a token that was revoked.
type revocation struct {
	TokenID string `json:"token_id"`
	Revoked bool   `json:"revoked"`
}

func revokeCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke TOKEN-ID",
		Short:   "End a token's access, within a minute",
		Example: `  errand token revoke "$token_id"`,
		Args:    cli.Args(1, `a token's id, as "errand token list" shows it`),
		RunE: a.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
			err := c.RevokeToken(ctx, args[0])
			switch {
			case errors.Is(err, task.ErrNotFound):
				return cli.WithHint(err, `Give the token's id, which "errand token list" shows, and not the token itself.`)
			case err != nil:
				return err
			case a.JSON:
				a.Out.JSON(revocation{args[0], true})
			default:
				a.Out.Linef("Revoked %s. It stops working within a minute.", args[0])
			}
			return nil
		}),
	}
}

func bootstrapCommand(a *cli.App) *cobra.Command {
	var stack string
	cmd := &cobra.Command{
		Use:   "bootstrap --stack NAME",
		Short: "Make a deployment's first admin token, with your AWS credentials",
		Long: `Make an admin token for a deployed stack, and print it. It uses your AWS
credentials and region, as the AWS command line does, and needs
cloudformation:DescribeStacks on the stack and dynamodb:PutItem on its table.
Each run makes a new token, so it also replaces a lost one.`,
		Example: "  export ERRAND_TOKEN=$(errand token bootstrap --stack Errand)",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if stack == "" {
				return cli.Usagef("name the CloudFormation stack with --stack")
			}
			token, err := bootstrap.Token(cmd.Context(), stack)
			if err != nil {
				return cli.WithHint(err, "Check --stack, and that AWS_PROFILE and AWS_REGION are those it was deployed with.")
			}
			printSecret(a, token)
			return nil
		},
	}
	cmd.Flags().StringVar(&stack, "stack", "", "the CloudFormation stack's `NAME`")
	return cmd
}
