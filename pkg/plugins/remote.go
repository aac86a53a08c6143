package plugins

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// remote hands the task and the result so far to a service, and applies its reply.
type remote struct {
	Name    string          `yaml:"name"`
	Timeout time.Duration   `yaml:"timeout"`
	Options fetcher.Options `yaml:"options"`
	site    string
}

func newRemote(site fetcher.Site, options fetcher.Options) (FetchPoint, error) {
	r := &remote{Timeout: 10 * time.Second, site: site.Name}
	switch err := options.Decode(r); {
	case err != nil:
		return nil, err
	case !task.ValidName(r.Name):
		return nil, errors.New("needs the name of the service, which is " + task.NameRule)
	case r.Timeout == 0:
		return nil, errors.New("needs a timeout above zero")
	}
	return r, nil
}

func (r *remote) Fetch(ctx context.Context, t *task.Task, prev *task.FetchResult) (*task.FetchResult, error) {
	request, err := encodeCall(remoteCall{Version: remoteVersion, Site: r.site, Options: r.Options, Task: t}, prev)
	if err != nil {
		return nil, fmt.Errorf("the call to %s: %w", r.Name, err)
	}
	call, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	answer, err := RuntimeOf(ctx).Call(call, r.Name, request)
	if err != nil && call.Err() != nil && ctx.Err() == nil {
		return nil, &Retry{Cause: &task.Error{
			Kind: task.KindPlugin, Message: fmt.Sprintf("remote point %s gave no reply in %v", r.Name, r.Timeout), Unsent: prev == nil,
		}}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	reply, err := decodeReply(answer)
	if err != nil {
		return nil, fmt.Errorf("the reply of %s: %w", r.Name, err)
	}
	if reply.Error != nil {
		reply.Error.Unsent = prev == nil
		if reply.Retry || reply.Banned {
			return nil, &Retry{Cause: reply.Error, Banned: reply.Banned}
		}
		return nil, reply.Error
	}
	if len(reply.Tasks) > 0 {
		if err := RuntimeOf(ctx).Discover(ctx, reply.Tasks); err != nil {
			return nil, err
		}
	}
	if changed := reply.Task; changed != nil {
		changed.ID, changed.Job, changed.Meta, changed.State = t.ID, t.Job, t.Meta, t.State
		*t = *changed
	}
	return reply.Result.applyTo(prev), nil
}
