package httpfetch

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/content"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// maxResends bounds how often one fetch sends a request that the server did not take.
const maxResends = 2

// setback is a reason to send a request again.
type setback int

const (
	// stale: the connection had closed before the server could take the request.
	stale setback = iota + 1
	// refused: the server reset the stream with REFUSED_STREAM, a promise that it did nothing.
	refused
	// http1Required: the server will not serve the request over HTTP/2.
	http1Required
	// misdirected: the server will not serve this host on its twin's connection or session.
	misdirected
)

// setbackError is an error after which the request can safely be sent again.
type setbackError struct {
	error
	setback setback
}

func (e setbackError) Unwrap() error { return e.error }

func setbackOf(err error) setback {
	cause, _ := errors.AsType[setbackError](err)
	return cause.setback
}

// roundTrip sends the request and reads the head of the response.
func (x *exchange) roundTrip() (content.Response, error) {
	if x.via != nil {
		if err := x.admitTargetOfProxy(); err != nil {
			return content.Response{}, err
		}
	}
	key, mayReuse := x.route(), true
	for resends := 0; ; resends++ {
		reused, err := x.acquire(key, mayReuse)
		if err != nil {
			return content.Response{}, err
		}
		response, err := x.send(key)
		if err == nil {
			return response, nil
		}
		layer, why := x.conn.tls, setbackOf(err)
		x.release()
		if why == 0 || why == stale && !reused || resends == maxResends || x.watchdog.ctx.Err() != nil {
			cause := broken(err, task.KindReset, "before a response came")
			cause.Unsent = !x.sent
			cause.Definite = cause.Kind == task.KindTLS && layer != nil && blamesCertificate(err, layer.asked.Load())
			return content.Response{}, cause
		}
		// Some servers refuse streams until their settings are known, so a new connection is the second cure.
		mayReuse = why == refused && resends == 0
		x.sent, x.result.Timing.FirstByte = false, 0
	}
}

// acquire sets conn to an open connection if it may and can, and else to a new one.
func (x *exchange) acquire(key route, mayReuse bool) (reused bool, err error) {
	if mayReuse {
		if x.conn, err = x.pooled(key); x.conn == nil && err == nil {
			x.conn, err = x.coalesce(key)
		}
		if x.conn != nil || err != nil {
			return true, err
		}
	}
	x.watchdog.arm(connectDeadline, x.settings.Timeouts.Connect)
	x.conn, err = x.connect(key)
	if setbackOf(err) == misdirected {
		key.tls.unshared.Add(key.address, struct{}{})
		x.conn, err = x.connect(key)
	}
	return false, err
}

func (x *exchange) send(key route) (response content.Response, err error) {
	x.watchdog.arm(headerDeadline, cmp.Or(x.HeaderTimeout, x.settings.Timeouts.Header))
	x.viaOutcome = proxy.Unanswered
	if x.conn.http2 != nil {
		response, err = x.sendHTTP2(key)
	} else {
		response, err = x.sendHTTP1()
	}
	if err != nil || response.Status != http.StatusMisdirectedRequest || !x.sharing(x.conn) {
		return response, err
	}
	key.tls.unshared.Add(key.address, struct{}{})
	// A connection of the twin is still good for the twin.
	twins := x.conn.key != key
	finish := x.finish
	x.finish = func() bool { return finish() && twins }
	return content.Response{}, setbackError{errors.New("the server answered 421"), misdirected}
}
