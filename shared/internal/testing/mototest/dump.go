package mototest

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/go-json-experiment/json"
)

// A dump is a folder with these two. It leaves out the queues, since losing a message changes no outcome.
const (
	// tableFile has one item a line, in DynamoDB's JSON, and so does not depend on the adapter's codec.
	tableFile = "table.jsonl"
	// bucketFolder has one file for each object.
	bucketFolder = "bucket"
)

type attribute struct {
	S, N *string `json:",omitzero"`
	B    []byte  `json:",omitzero"`
}

// Dump writes the table and the bucket into dir, which should be new. Equal contents give equal files.
func (d *Deployment) Dump(ctx context.Context, dir string) error {
	var lines [][]byte
	for pages := dynamodb.NewScanPaginator(dynamodb.NewFromConfig(d.AWS), &dynamodb.ScanInput{TableName: &d.Table}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			line, err := encodeItem(item)
			if err != nil {
				return err
			}
			lines = append(lines, append(line, '\n'))
		}
	}
	slices.SortFunc(lines, bytes.Compare)
	if err := writeFile(filepath.Join(dir, tableFile), slices.Concat(lines...)); err != nil {
		return err
	}
	return d.dumpBucket(ctx, filepath.Join(dir, bucketFolder))
}

func (d *Deployment) dumpBucket(ctx context.Context, dir string) error {
	blobs := d.Ports().Blobs
	for pages := s3.NewListObjectsV2Paginator(s3.NewFromConfig(d.AWS), &s3.ListObjectsV2Input{Bucket: &d.Bucket}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, object := range page.Contents {
			content, err := blobs.Get(ctx, *object.Key)
			if err == nil {
				err = writeFile(filepath.Join(dir, filepath.FromSlash(*object.Key)), content)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

// Load adds the items and the objects of a dump.
func (d *Deployment) Load(ctx context.Context, dir string) error {
	table, err := os.ReadFile(filepath.Join(dir, tableFile))
	if err != nil {
		return err
	}
	client := dynamodb.NewFromConfig(d.AWS)
	for i, line := range slices.Collect(bytes.Lines(table)) {
		item, err := decodeItem(line)
		if err == nil {
			_, err = client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &d.Table, Item: item})
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", tableFile, i+1, err)
		}
	}
	blobs, files := d.Ports().Blobs, os.DirFS(filepath.Join(dir, bucketFolder))
	return fs.WalkDir(files, ".", func(key string, entry fs.DirEntry, err error) error {
		if key == "." && os.IsNotExist(err) {
			return nil // The bucket was empty.
		}
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, key)
		if err != nil {
			return err
		}
		return blobs.Put(ctx, key, content)
	})
}

func encodeItem(item map[string]types.AttributeValue) ([]byte, error) {
	plain := map[string]attribute{}
	for name, value := range item {
		switch value := value.(type) {
		case *types.AttributeValueMemberS:
			plain[name] = attribute{S: &value.Value}
		case *types.AttributeValueMemberN:
			plain[name] = attribute{N: &value.Value}
		case *types.AttributeValueMemberB:
			plain[name] = attribute{B: append([]byte{}, value.Value...)}
		default:
			return nil, fmt.Errorf("the attribute %s is a %T, which Errand never writes", name, value)
		}
	}
	return json.Marshal(plain, json.Deterministic(true))
}

func decodeItem(line []byte) (map[string]types.AttributeValue, error) {
	var plain map[string]attribute
	if err := json.Unmarshal(line, &plain, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	item := map[string]types.AttributeValue{}
	for name, value := range plain {
		switch {
		case value.S != nil:
			item[name] = &types.AttributeValueMemberS{Value: *value.S}
		case value.N != nil:
			item[name] = &types.AttributeValueMemberN{Value: *value.N}
		default:
			item[name] = &types.AttributeValueMemberB{Value: value.B}
		}
	}
	return item, nil
}
