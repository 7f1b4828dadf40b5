// Command quota prints how many Lambda executions the caller's AWS account can run at once in
// its region, leaving out what other functions have reserved. scripts/deploy.sh sizes the workers by it.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
)

func main() {
	log.SetFlags(0)
	loaded, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	settings, err := lambda.NewFromConfig(loaded).GetAccountSettings(context.Background(), nil)
	if err != nil {
		log.Fatal(err)
	}
	if settings.AccountLimit == nil || settings.AccountLimit.UnreservedConcurrentExecutions == nil {
		log.Fatal("Lambda's reply holds no quota")
	}
	fmt.Println(*settings.AccountLimit.UnreservedConcurrentExecutions)
}
