package output

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/parquet-go/parquet-go"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// rowCounts has the rows of each Parquet file in a folder, the first part last.
func rowCounts(dir string) (counts []int) {
	for _, name := range must(filepath.Glob(dir + "/*.parquet")) {
		counts = append(counts, len(must(parquet.ReadFile[row](name))))
	}
	return counts
}

func TestPartsAppearOnlyWhenWhole(t *testing.T) {
	dir := t.TempDir()
	options := Options{Path: dir + "/a.parquet", RotateCount: 2, RotateAge: time.Hour}
	expect := func(when string, want ...int) {
		t.Helper()
		if got := rowCounts(dir); !slices.Equal(got, want) {
			t.Errorf("%s: %v rows, not %v", when, got, want)
		}
	}
	w := must(Open(options, Position{})).(PartWriter)
	for i := range 5 {
		must(0, w.Write(numbered(i, "body")))
	}
	must(0, w.ClosePart(false))
	expect("with one result held", 2, 2)
	at := must(w.Flush())
	must(0, w.Close())
	expect("after an interruption", 2, 1, 2)

	resumed := must(Open(options, at))
	must(0, errors.Join(resumed.Write(numbered(4, "")), resumed.Write(numbered(5, "")), resumed.Finish()))
	expect("resumed", 2, 2, 2)
	options.Adds = true
	writeAll(options, numbered(6, ""))
	expect("added to", 2, 2, 1, 2)
	options.Adds = false
	must(0, must(Open(options, Position{})).Finish())
	expect("replaced by no results", 0)
}

func TestParquetRotatesBySize(t *testing.T) {
	dir := t.TempDir()
	var results []*task.FetchResult
	for i := range 300 {
		results = append(results, numbered(i, fmt.Sprint(i)))
	}
	writeAll(Options{Path: dir + "/a.parquet", RotateSize: 20_000}, results...)
	total, counts := 0, rowCounts(dir)
	for _, count := range counts {
		total += count
	}
	if len(counts) < 2 || total != len(results) {
		t.Errorf("rows: %v", counts)
	}
}

func TestAResultThatCannotBeReadLeavesAPartWhole(t *testing.T) {
	dir, expired := t.TempDir(), numbered(1, "")
	expired.Page.Size, expired.Page.Chunks = 9, new(task.Chunks)
	w := must(Open(Options{Path: dir + "/a.parquet"}, Position{}))
	must(0, w.Write(numbered(0, "body")))
	if err := w.Write(expired); !errors.Is(err, ErrResult) {
		t.Error(err)
	}
	must(0, errors.Join(w.Write(numbered(2, "body")), w.Finish()))
	if got := rowCounts(dir); !slices.Equal(got, []int{2}) {
		t.Errorf("rows: %v", got)
	}
}

func TestS3Names(t *testing.T) {
	for path, want := range map[string]string{
		"s3://b":                 "jsonl b job",
		"s3://b/a/":              "jsonl b a/job",
		"S3://b/a":               "jsonl b a/job",
		"s3://b/a/pages.parquet": "parquet b a/pages-job",
		"s3://b/site.warc.gz":    "warc b site-job",
	} {
		options := Options{Path: path, Name: "job"}
		if bucket, stem := options.s3Names(); options.FormatName()+" "+bucket+" "+stem != want {
			t.Errorf("%s: %s %s %s", path, options.FormatName(), bucket, stem)
		}
	}
}

func TestS3Settings(t *testing.T) {
	settings := func(variables map[string]string) (string, *minio.Options, error) {
		return s3Settings(func(name string) string { return variables[name] })
	}
	if endpoint, o, err := settings(map[string]string{"AWS_DEFAULT_REGION": "r"}); err != nil || endpoint != "s3.amazonaws.com" || !o.Secure || o.Region != "r" {
		t.Errorf("by default: %s, %+v, %v", endpoint, o, err)
	}
	if endpoint, o, err := settings(map[string]string{"AWS_ENDPOINT_URL": "https://a", "AWS_ENDPOINT_URL_S3": "http://b:1/"}); err != nil || endpoint != "b:1" || o.Secure {
		t.Errorf("with both variables: %s, %+v, %v", endpoint, o, err)
	}
	if _, _, err := settings(map[string]string{"AWS_ENDPOINT_URL": "store:9000"}); err == nil || !strings.Contains(err.Error(), "https://HOST") {
		t.Errorf("without a scheme: %v", err)
	}
}

func TestAFieldCannotTakeAnotherColumnsName(t *testing.T) {
	header := Columns{Parts: []task.Content{task.Text}, Fields: []string{"URL", "text", "a_previous", "a"}}.header()
	const want = "title language text unmatched field_URL field_URL_previous field_text field_text_previous a_previous a_previous_previous field_a field_a_previous"
	if got := strings.Join(header[len(csvColumns):], " "); got != want {
		t.Error(got)
	}
}
