package aws

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/errand/errand/shared/internal/store/port"
)

type blobs struct {
	client *s3.Client
	bucket string
}

func (b *blobs) Put(ctx context.Context, key string, value []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.bucket, Key: &key, Body: bytes.NewReader(value)})
	return portError(err)
}

func (b *blobs) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.bucket, Key: &key})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, port.ErrNotFound
	}
	if errorCode(err) == "AccessDenied" {
		return nil, fmt.Errorf("the role needs s3:GetObject, and s3:ListBucket to tell a missing object from a forbidden one: %w", err)
	}
	if err != nil {
		return nil, portError(err)
	}
	defer reply.Body.Close()
	// ReadFrom wants MinRead bytes of room to see the end without growing.
	value := bytes.NewBuffer(make([]byte, 0, max(aws.ToInt64(reply.ContentLength), 0)+bytes.MinRead))
	if _, err := value.ReadFrom(reply.Body); err != nil {
		return nil, fmt.Errorf("read the object %s: %w", key, err)
	}
	return value.Bytes(), nil
}

func (b *blobs) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.bucket, Key: &key})
	return portError(err)
}

// DeleteFolder relies on a page holding at most 1,000 keys, which is as many as one deletion takes.
func (b *blobs) DeleteFolder(ctx context.Context, folder string) error {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.bucket, Prefix: &folder})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return portError(err)
		}
		if err := b.deleteObjects(ctx, page.Contents); err != nil {
			return err
		}
	}
	return nil
}

func (b *blobs) deleteObjects(ctx context.Context, objects []types.Object) error {
	if len(objects) == 0 {
		return nil
	}
	deletion := &types.Delete{Quiet: new(true)}
	for _, object := range objects {
		deletion.Objects = append(deletion.Objects, types.ObjectIdentifier{Key: object.Key})
	}
	reply, err := b.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.bucket, Delete: deletion})
	if err != nil {
		return portError(err)
	}
	if len(reply.Errors) > 0 {
		first := reply.Errors[0]
		return fmt.Errorf("S3 kept %d objects, among them %s: %s", len(reply.Errors), aws.ToString(first.Key), aws.ToString(first.Code))
	}
	return nil
}

func newBlobs(base aws.Config, bucket string) *blobs {
	return &blobs{client: s3.NewFromConfig(blobLimit.apply(withReplyTimeout(base, requestTimeout))), bucket: bucket}
}
