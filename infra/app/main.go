// Command app is the CDK app that cdk.json runs: Errand with the example
// programs on the queue "default". It runs from the top of the checkout.
//
// If ERRAND_PROJECT is the path of a project file, the stack has that file's queues and workers instead.
//
// ERRAND_STACK names the stack. ERRAND_ALARM_EMAIL, ERRAND_ACCOUNT_CONCURRENCY, ERRAND_FORMAT,
// ERRAND_TABLE_NAME and ERRAND_BUCKET_NAME set the props with those names.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/cxapi"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/errand/errand/infra"
)

func main() {
	if err := synthesise(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// number reads a variable that holds a whole number, and panics as a wrong prop does.
func number(name, fallback string) int {
	value, err := strconv.Atoi(cmp.Or(os.Getenv(name), fallback))
	if err != nil {
		panic(fmt.Errorf("%s: %w", name, err))
	}
	return value
}

// synthesise returns cdk-nag's errors, since without the CDK command line nothing else would report them.
func synthesise() (err error) {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	stack := awscdk.NewStack(app, jsii.String(cmp.Or(os.Getenv("ERRAND_STACK"), "Errand")), &awscdk.StackProps{
		Description: jsii.String("Errand, a durable task service"),
	})
	props := infra.Props{
		Format:              number("ERRAND_FORMAT", "2"),
		AccountConcurrency:  number("ERRAND_ACCOUNT_CONCURRENCY", "0"),
		AlarmEmail:          os.Getenv("ERRAND_ALARM_EMAIL"),
		Stats:               true,
		FailureAlarmPercent: number("ERRAND_FAILURE_ALARM_PERCENT", "0"),
		TableName:           os.Getenv("ERRAND_TABLE_NAME"),
		BucketName:          os.Getenv("ERRAND_BUCKET_NAME"),
	}
	if path := os.Getenv("ERRAND_PROJECT"); path != "" {
		infra.NewFromProject(stack, "Errand", path, props)
	} else {
		infra.New(stack, "Errand", props).AddWorker("default", infra.WorkerProps{Dir: "functions/worker"})
	}

	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	for _, message := range *app.Synth(nil).GetStackArtifact(stack.ArtifactId()).Messages() {
		if message.Level == cxapi.SynthesisMessageLevel_ERROR {
			err = errors.Join(err, fmt.Errorf("%s: %v", *message.Id, message.Entry.Data))
		}
	}
	return err
}
