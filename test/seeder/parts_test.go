package seeder

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

func (u *user) duckDB(query string) string {
	u.Helper()
	return strings.TrimSpace((&testenv.Process{Path: "duckdb", Args: []string{"-csv", "-noheader", "-c", query}, Dir: u.dir}).Run(u, 0))
}

func TestParquetOutlastsInterruptions(t *testing.T) {
	u := alone(t)
	u.needs("duckdb")
	gate := newGate(25, testenv.ServePage)
	web := testenv.StartWeb(t, 1, gate.serve)
	u.write("urls.txt", append(web.URLs(60), "no URL")...)
	u.write("sites.yaml", "defaults: {delay: 0s}")
	const command = "fetch --job j --sites sites.yaml --select title=title --select none=p --rotate-count 10 -o a.parquet urls.txt"
	killed := u.start(command)
	u.await("two parts are noted", func() bool { return strings.Contains(u.read("a.parquet.resume"), `"part":2`) })
	killed.Kill()
	equal(u, "after a kill", u.duckDB("select count(*) from 'a*.parquet'"), "20")
	gate.left.Store(20)
	interrupted := u.start(command)
	u.await("four parts are noted", func() bool { return strings.Contains(u.read("a.parquet.resume"), `"part":4`) })
	interrupted.Signal(os.Interrupt)
	interrupted.Wait()
	equal(u, "after Ctrl-C", u.duckDB("select count(*) >= 40 and count(*) = count(distinct url) from 'a*.parquet'"), "true")
	gate.open()
	u.says(3, command, "61 results", "60 ok")
	equal(u, "rows", u.duckDB(`select count(*), count(distinct url), sum(status), count(error_kind), count(extracted.fields['none']),
		count(*) filter (text = '<html><title>' || extracted.fields['title'] || '</title></html>'), any_value(typeof(fetched_at)), count(distinct filename)
		from read_parquet('a*.parquet', filename = true)`), "61,61,12000,1,0,60,TIMESTAMP WITH TIME ZONE,7")
	equal(u, "files left", len(must(os.ReadDir(u.dir))), 9)
}

// startS3 runs SeaweedFS with a bucket "pages", and returns its address.
func startS3(u *user) (string, *minio.Client) {
	u.needs("weed")
	port := testenv.FreePort(u)
	args := []string{"server", "-dir=" + u.TempDir(), "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-master.volumeSizeLimitMB=64", "-master.telemetry=false",
		"-volume.minFreeSpace=0", "-s3.port.iceberg=0", "-s3.port=" + strconv.Itoa(port),
		"-s3.config=" + testenv.WriteFile(u, "s3.json", `{"identities": [{"name": "a", "credentials": [{"accessKey": "key", "secretKey": "sesame"}], "actions": ["Admin", "Read", "Write", "List"]}]}`)}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, fmt.Sprint("-", name, "=", testenv.FreePort(u)))
	}
	(&testenv.Process{Path: "weed", Args: args, Dir: u.TempDir()}).Start(u).AwaitPort(port)
	store := must(minio.New(testenv.Address(port), &minio.Options{Creds: credentials.NewStaticV4("key", "sesame", "")}))
	u.await("the bucket is made", func() bool { return store.MakeBucket(u.Context(), "pages", minio.MakeBucketOptions{}) == nil })
	return "http://" + testenv.Address(port), store
}

func TestS3(t *testing.T) {
	u := alone(t)
	u.needs("duckdb")
	endpoint, store := startS3(u)
	// The third upload stalls halfway.
	var uploads atomic.Int64
	stalled, forward := make(chan struct{}), httputil.NewSingleHostReverseProxy(must(url.Parse(endpoint)))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && uploads.Add(1) == 3 {
			_, _ = io.Copy(io.Discard, r.Body)
			close(stalled)
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	fleet, web := startFleet(t), testenv.StartWeb(t, 2, nil)
	fleet.StartWorker()
	u.env = append(fleet.Env, "AWS_ENDPOINT_URL="+front.URL, "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=sesame", "AWS_EC2_METADATA_DISABLED=true")
	download := func(prefix string) (count int) {
		for object := range store.ListObjectsIter(t.Context(), "pages", minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			must(0, store.FGetObject(t.Context(), "pages", object.Key, filepath.Join(u.dir, object.Key), minio.GetObjectOptions{}))
			count++
		}
		return count
	}
	u.write("urls.txt", web.URLs(25)...)
	u.run(0, "add --job acked --keep acked urls.txt")
	const member = "results --job acked --follow --group g --format parquet --rotate-count 10 -o s3://pages/group/"
	killed := u.start(member)
	<-stalled
	killed.Kill()
	u.run(0, member)
	download("group/")
	equal(u, "results through a kill", u.duckDB("select count(distinct url) from 'group/*.parquet'"), "50")

	u.run(0, "open --job slow")
	u.run(0, "add --job slow "+web.Origins[0])
	u.start("results --job slow --follow --group g --rotate-age 1s -o s3://pages/aged")
	u.await("a part is closed by its age", func() bool { return download("aged/") == 1 })

	u.run(0, "fetch --job plain --rotate 2KB -o s3://pages/plain/ urls.txt")
	download("plain/")
	equal(u, "JSON Lines", u.duckDB("select count(*), count(distinct url), count(distinct filename) > 1 from read_json('plain/*.jsonl.gz', filename = true)"), "50,50,true")
	for range 2 {
		u.run(0, "results --job plain -o s3://pages/archive/a.warc.gz")
	}
	equal(u, "objects of a run that is repeated", download("archive/a-plain-"), 1)
	equal(u, "responses", u.shell("zcat archive/*.warc.gz | grep -ac '^WARC-Type: response'").Run(u, 0), "50\n")

	u.says(2, "fetch --format csv -o s3://pages/ urls.txt", "jsonl, parquet and warc")
	u.env = append(u.env, "AWS_SECRET_ACCESS_KEY=wrong")
	u.says(1, "results --job plain -o s3://pages/x/", "cannot write to s3://pages/x/", "signature")
}
