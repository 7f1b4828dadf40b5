package infra

import (
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/jsii-runtime-go"
)

// recoveryDays is how far back DynamoDB can restore. The bucket keeps deleted
// payloads as long, so that a restored table can have them back.
const recoveryDays = 35

const indexDue = "due"

// listIndexes follow indexDue in the order of their key attributes, p0 and s0 onwards.
var listIndexes = []string{"list", "correlation", "failed", "all-failed"}

func (e *Errand) newTable() awsdynamodb.Table {
	// DEFAULT is the free key that DynamoDB owns. Naming it makes CloudFormation switch an existing table to it, in place.
	encryption := awsdynamodb.TableEncryption_DEFAULT
	if e.props.AWSManagedKey {
		encryption = awsdynamodb.TableEncryption_AWS_MANAGED
	}
	table := awsdynamodb.NewTable(e.scope, jsii.String("Table"), &awsdynamodb.TableProps{
		TableName:           optional(e.props.TableName),
		PartitionKey:        stringAttribute("pk"),
		SortKey:             stringAttribute("sk"),
		TimeToLiveAttribute: jsii.String("x"),
		BillingMode:         awsdynamodb.BillingMode_PAY_PER_REQUEST,
		Encryption:          encryption,
		Stream:              e.streamView(),
		DeletionProtection:  jsii.Bool(true),
		RemovalPolicy:       awscdk.RemovalPolicy_RETAIN,
		PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{
			PointInTimeRecoveryEnabled: jsii.Bool(true),
			RecoveryPeriodInDays:       jsii.Number(recoveryDays),
		},
	})
	for i, name := range append([]string{indexDue}, listIndexes...) {
		table.AddGlobalSecondaryIndex(&awsdynamodb.GlobalSecondaryIndexProps{
			IndexName:      &name,
			PartitionKey:   stringAttribute("p" + strconv.Itoa(i)),
			SortKey:        stringAttribute("s" + strconv.Itoa(i)),
			ProjectionType: awsdynamodb.ProjectionType_KEYS_ONLY,
		})
	}
	return table
}

func stringAttribute(name string) *awsdynamodb.Attribute {
	return &awsdynamodb.Attribute{Name: &name, Type: awsdynamodb.AttributeType_STRING}
}

func (e *Errand) newBucket() awss3.Bucket {
	bucket := awss3.NewBucket(e.scope, jsii.String("Bucket"), &awss3.BucketProps{
		BucketName:        optional(e.props.BucketName),
		Encryption:        awss3.BucketEncryption_S3_MANAGED,
		BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(),
		EnforceSSL:        jsii.Bool(true),
		MinimumTLSVersion: jsii.Number(1.2),
		RemovalPolicy:     awscdk.RemovalPolicy_RETAIN,
		Versioned:         jsii.Bool(true),
		LifecycleRules: &[]*awss3.LifecycleRule{{
			NoncurrentVersionExpiration: awscdk.Duration_Days(jsii.Number(recoveryDays)),
			ExpiredObjectDeleteMarker:   jsii.Bool(true),
		}},
	})
	suppress(bucket, "S1", "Only Errand's roles use the bucket, on behalf of requests that the API's access log records.")
	return bucket
}
