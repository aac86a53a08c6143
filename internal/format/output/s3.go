package output

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	s3Scheme    = "s3://"
	s3PartBytes = 128 << 20
)

// s3Endings has the formats that can go to S3, and how their objects' names end.
var s3Endings = map[string]string{JSONL: ".jsonl.gz", Parquet: ".parquet", WARC: ".warc.gz"}

// InS3 reports whether the output is a prefix in an S3 bucket.
func (o Options) InS3() bool { return strings.HasPrefix(strings.ToLower(o.Path), s3Scheme) }

// s3Names splits the path. Objects are named stem, a number and an ending. A path
// that has a format's ending gives the start of their names, and any other is a folder.
func (o Options) s3Names() (bucket, stem string) {
	bucket, stem, _ = strings.Cut(o.Path[len(s3Scheme):], "/")
	for format := range s3Endings {
		if start, named := strings.CutSuffix(strings.TrimSuffix(stem, ".gz"), "."+format); named {
			return bucket, start + "-" + o.Name
		}
	}
	if stem != "" && !strings.HasSuffix(stem, "/") {
		stem += "/"
	}
	return bucket, stem + o.Name
}

// bucket takes parts as objects. An object appears only when it is whole.
type bucket struct {
	client             *minio.Client
	name, stem, ending string
}

// openBucket begins an upload and drops it, so that a wrong key or bucket shows before anything is fetched.
func openBucket(options Options) (*bucket, error) {
	b := &bucket{ending: s3Endings[options.FormatName()]}
	b.name, b.stem = options.s3Names()
	endpoint, settings, err := s3Settings(os.Getenv)
	if err == nil {
		b.client, err = minio.New(endpoint, settings)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", options.Path, err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	core := minio.Core{Client: b.client}
	upload, err := core.NewMultipartUpload(ctx, b.name, b.object(0), minio.PutObjectOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot write to %s at %s: %w", options.Path, endpoint, err)
	}
	_ = core.AbortMultipartUpload(ctx, b.name, b.object(0), upload) // it holds no data, and the key may not be allowed to
	return b, nil
}

// s3Settings reads the variables that AWS's own tools do.
func s3Settings(env func(string) string) (endpoint string, _ *minio.Options, _ error) {
	providers := []credentials.Provider{new(credentials.EnvAWS), new(credentials.FileAWSCredentials)}
	options := &minio.Options{Secure: true, Region: cmp.Or(env("AWS_REGION"), env("AWS_DEFAULT_REGION"))}
	endpoint, custom := "s3.amazonaws.com", cmp.Or(env("AWS_ENDPOINT_URL_S3"), env("AWS_ENDPOINT_URL"))
	if custom != "" {
		u, err := url.Parse(custom)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Trim(u.Path, "/") != "" {
			return "", nil, fmt.Errorf("write AWS_ENDPOINT_URL as https://HOST or https://HOST:PORT")
		}
		endpoint, options.Secure = u.Host, u.Scheme == "https"
	}
	hasRole := env("AWS_WEB_IDENTITY_TOKEN_FILE")+env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+env("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
	if hasRole || custom == "" && !strings.EqualFold(env("AWS_EC2_METADATA_DISABLED"), "true") {
		providers = append(providers, new(credentials.IAM))
	}
	options.Creds = credentials.NewChainCredentials(providers)
	return endpoint, options, nil
}

func (b *bucket) object(part int) string { return fmt.Sprintf("%s-%05d%s", b.stem, part, b.ending) }

func (*bucket) draft() (*os.File, error) {
	file, err := os.CreateTemp("", "fetchpoint-part-")
	if err == nil {
		_ = os.Remove(file.Name()) // where an open file can lose its name, a kill leaves nothing behind
	}
	return file, err
}

func (b *bucket) keep(draft *os.File, part int) error {
	info, err := draft.Stat()
	if err != nil {
		return err
	}
	const slowest = 100 << 10 // bytes a second
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute+time.Duration(info.Size()/slowest)*time.Second)
	defer cancel()
	// Up to this size an upload is one request, so a writer that is killed leaves no pieces to pay for.
	const largestWhole = 1 << 30
	options := minio.PutObjectOptions{DisableMultipart: info.Size() <= largestWhole}
	if _, err := b.client.PutObject(ctx, b.name, b.object(part), io.NewSectionReader(draft, 0, info.Size()), info.Size(), options); err != nil {
		return fmt.Errorf("uploading %s%s/%s: %w", s3Scheme, b.name, b.object(part), err)
	}
	return nil
}
