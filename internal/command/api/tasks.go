package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/format/input"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	largeUpload  = 1 << 20
	shownReasons = 20
)

// Keeping is a job's retention.
type Keeping struct {
	Keep string `query:"keep" doc:"How long results stay: an age such as 12h or 7d, acked, both with a comma between, or forever"`
}

func (k Keeping) retention() (*client.Retention, error) {
	var keep cli.Retention
	if k.Keep == "" {
		return nil, nil
	} else if err := keep.Set(k.Keep); err != nil {
		return nil, cli.Usagef("keep: %w", err)
	}
	return keep.Value, nil
}

type addInput struct {
	InJob
	Keeping
	Raw
	Key        string   `header:"Idempotency-Key" maxLength:"255" doc:"Makes a repeat of this call harmless, for a day"`
	Column     string   `query:"column" doc:"Name or number of a table's URL column"`
	Priority   int      `query:"priority" minimum:"-1000" maximum:"1000"`
	Downloader string   `query:"downloader"`
	Depth      int      `query:"depth" minimum:"0" doc:"Follow links, up to so many from a seed"`
	Extract    []string `query:"extract" enum:"markdown,text,links"`
	Next       string   `query:"next" doc:"Follow each task's next pages: link, or json:PATH"`
	NextParam  string   `query:"next_param" doc:"The query parameter that takes the cursor at that path"`
}

// Added says what a call has queued.
type Added struct {
	client.Added
	// Reasons are those of the first tasks that were rejected. Each gets an invalid result.
	Reasons []string `json:"reasons"`
}

func (s *server) taskRoutes() {
	r := s.route("add", http.MethodPost, "/v1/jobs/{job}/tasks", "Add tasks to a job, which stays open until it is closed", mayRead)
	r.limit, r.timeout = s.adds, 0
	one, text := schemaOf[task.Task](s), &huma.Schema{Type: huma.TypeString}
	r.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		jsonLines: {Schema: one}, "text/plain": {Schema: text}, "text/csv": {Schema: text},
		"application/json": {Schema: &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{OneOf: []*huma.Schema{text, one}}}},
	}}
	register(s, r, s.add)
}

func (s *server) add(ctx context.Context, in *addInput) (*Answer[Added], error) {
	if size := in.request.ContentLength; size < 0 || size > largeUpload {
		if err := s.largeAdds.enter(); err != nil {
			return nil, err
		}
		defer s.largeAdds.leave()
	}
	retention, err := in.retention()
	if err != nil {
		return nil, err
	}
	source, err := in.source()
	if err != nil {
		return nil, cli.Usage(err)
	}
	added := Added{Reasons: []string{}}
	added.Added, err = s.Client.Add(ctx, in.Job, source, client.AddOptions{Open: true, Key: in.Key, Retention: retention, Rejected: func(reason string) {
		if len(added.Reasons) < shownReasons {
			added.Reasons = append(added.Reasons, reason)
		}
	}})
	if err != nil && added.Tasks > 0 {
		err = fmt.Errorf("%w; the first %d tasks are queued", err, added.Tasks)
	}
	return answer(added, err)
}

func (in *addInput) source() (client.Source, error) {
	mediaType, _, _ := mime.ParseMediaType(in.request.Header.Get("Content-Type")) // the content tells the rest
	if mediaType == "multipart/form-data" {
		return nil, errors.New("send the file itself as the body, as curl --data-binary @FILE does")
	}
	options := input.Options{
		Stdin: patientBody{in.Raw}, StdinName: map[string]string{"text/csv": ".csv", "text/tab-separated-values": ".tsv"}[mediaType],
		StdinTitle: "body", Column: in.Column, Template: task.Task{Priority: in.Priority, Downloader: in.Downloader},
	}
	for _, part := range in.Extract {
		options.Template.Extract = append(options.Template.Extract, task.Content(part))
	}
	if in.Depth > 0 || in.Next+in.NextParam != "" {
		options.Template.Crawl = &task.Crawl{Depth: in.Depth, Next: in.Next, NextParam: in.NextParam}
	}
	reader, err := input.Open([]string{"-"}, options)
	return client.SourceFunc(func() (*task.Task, error) {
		t, err := reader.Next()
		if !errors.Is(err, io.EOF) {
			err = cli.Usage(err)
		}
		return t, err
	}), err
}
