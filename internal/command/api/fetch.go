package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/format/input"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	// maxTaskJSON leaves room for the base64 of the largest task.
	maxTaskJSON = 2 << 20
	longestWait = 5 * time.Minute
)

type fetchInput struct {
	Raw
	Bodies
	Wait string `query:"wait" default:"30s" doc:"How long to wait for the result, up to 5m"`
}

// Queued says where the result of a fetch will be.
type Queued struct {
	Job string `json:"job"`
	ID  string `json:"id"`
	// Collect is a path that waits for the result.
	Collect string `json:"collect"`
}

func (s *server) fetchRoutes() {
	r := s.route("fetch", http.MethodPost, "/v1/fetch", "Fetch one task, and answer with its result", mayFetch)
	r.limit, r.timeout = s.fetches, 0
	r.RequestBody = &huma.RequestBody{Required: true, Content: content("application/json", schemaOf[task.Task](s))}
	r.Responses = map[string]*huma.Response{
		"200": {Description: "The result, whatever its outcome", Content: content("application/json", schemaOf[Result](s))},
		"202": {Description: "The task is queued, and has no result yet", Content: content("application/json", schemaOf[Queued](s))},
	}
	register(s, r, s.fetch)
}

func (s *server) fetch(ctx context.Context, in *fetchInput) (*huma.StreamResponse, error) {
	wait, err := time.ParseDuration(in.Wait)
	if err != nil || wait < 0 || wait > longestWait {
		return nil, cli.Usagef("wait is a time such as 10s, up to %s", longestWait)
	}
	t, err := readTask(in.Raw)
	if err != nil {
		return nil, err
	}
	job, out := grantOf(ctx).fetchJob(), newStream(in.writer, "application/json")
	ctx, cancel := context.WithTimeoutCause(ctx, wait+2*time.Minute, errSilent)
	defer cancel()
	err = s.Client.Do(ctx, job, *t, wait, func(r *task.FetchResult) error { return in.shown(r).WriteJSON(out) })
	if pending, ok := errors.AsType[*client.Pending](err); ok {
		queued := Queued{job, cmp.Or(t.ID, pending.Key), fmt.Sprintf("/v1/jobs/%s/results?key=%s&cursor=%d&follow=true&limit=1", job, pending.Key, pending.After)}
		in.writer.Header().Set("Location", queued.Collect)
		out.status = http.StatusAccepted
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(queued)
	}
	return out.end(err)
}

func readTask(raw Raw) (*task.Task, error) {
	body, err := readBody(raw, maxTaskJSON)
	if err != nil {
		return nil, err
	}
	t, err := input.Task(body)
	if err == nil && t.Leads() {
		err = errors.New("this call has one result, so add a task with crawl, sitemap or next to a job")
	}
	return t, cli.Usage(err)
}

func readBody(raw Raw, most int64) ([]byte, error) {
	tooLarge := func() error {
		return huma.NewError(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body may have up to %d MiB", most>>20))
	}
	if raw.request.ContentLength > most {
		return nil, tooLarge()
	}
	body, err := io.ReadAll(io.LimitReader(patientBody{raw}, most+1))
	if int64(len(body)) > most {
		return nil, tooLarge()
	}
	return body, cli.Usage(err)
}
