package httpfetch

import (
	"cmp"
	"context"
	"errors"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// chooseProxy sets via to the task's proxy, or else to one of the site's, or else to the environment's.
func (x *exchange) chooseProxy(ctx context.Context) (err error) {
	switch {
	case x.Task.Proxy != "":
		if x.via, err = proxy.Parse(x.Task.Proxy); err != nil {
			return unsent(err, task.KindInvalid)
		}
	case x.proxies != nil:
		if err := x.borrowProxy(ctx); err != nil {
			return cmp.Or[error](ctx.Err(), unsent(err, task.KindProxy))
		}
	default:
		x.via = x.config.Environment.For(x.URL)
	}
	if x.via != nil {
		x.result.Proxy = proxy.Name(x.via)
	}
	return nil
}

func (x *exchange) borrowProxy(ctx context.Context) error {
	via, err := x.proxies.Lend(ctx, proxy.Request{Site: x.site, Task: x.Task})
	if err != nil {
		return err
	}
	if via == nil {
		return errors.New("the proxy provider lent no proxy")
	}
	x.via, x.borrowed = via, true
	return task.CheckProxy(proxy.Name(via))
}

// returnProxy tells the site's provider how the proxy that it lent has done.
func (x *exchange) returnProxy() {
	if x.borrowed {
		x.proxies.Return(proxy.Request{Site: x.site, Task: x.Task}, x.via, x.viaOutcome)
	}
}
