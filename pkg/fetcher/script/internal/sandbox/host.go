package sandbox

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	whatwg "github.com/nlnwa/whatwg-url/url"
	"modernc.org/quickjs"
	"modernc.org/quickjs/intl"
)

// registerHost offers the functions that dom/src/host.js describes, and hides from the page.
// None trusts its caller: a page that got hold of them could do no more than it can already.
func (w *window) registerHost() error {
	register := func(name string, function any) error { return w.vm.RegisterFunc("host_"+name, function, false) }
	return errors.Join(
		register("resolve", resolve),
		register("send", w.send),
		register("nextResource", w.nextResource),
		register("awaitResource", func(id int) string { return describe(w.awaitResource(id)) }),
		register("text", func(id int, charset string) string {
			return decode(w.readable(id).Body, charset, w.readable(id).Charset)
		}),
		register("base64", func(id int) string { return base64.StdEncoding.EncodeToString(w.readable(id).Body) }),
		register("encode", func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
		register("decode", func(encoded, charset string) string {
			body, _ := base64.StdEncoding.DecodeString(encoded) // the bundle encoded it
			return decode(body, charset)
		}),
		register("runInline", func(source string) string { return w.runScript(source, "inline script") }),
		register("runResource", w.runResource),
		register("defineModule", w.modules.define),
		register("addImportMap", w.modules.addImportMap),
		register("runMicrotasks", w.runMicrotasks),
		register("cookies", w.cookies),
		register("setCookie", func(line string) { w.parent.tell(Report{SetCookie: line}) }),
		register("report", w.report),
		register("navigate", func(method, url string) { w.parent.tell(Report{Navigation: &Navigation{method, url}}) }),
		register("loadIntl", func() bool { return intl.Register(w.vm) == nil }),
		register("loadExtras", func() { w.runScript(extrasBundle, "built-in script") }),
		register("misses", w.misses.list),
		register("muteMisses", func(muted bool) { w.misses.muted = muted }),
		register("lastMiss", w.misses.takeLast),
		register("finish", w.finish),
	)
}

func resolve(ref, base string) string {
	u, err := whatwg.ParseRef(base, ref)
	if err != nil {
		return ""
	}
	return u.Href(false)
}

func (w *window) send(encoded string) int {
	var request Request
	if json.Unmarshal([]byte(encoded), &request) != nil {
		request = Request{}
	}
	return w.request(request)
}

func (w *window) request(request Request) int {
	w.lastRequest++
	request.ID = w.lastRequest
	if int64(len(request.Body)) > w.page.MaxSize {
		w.report("refused a request body larger than max_size")
		w.receive(Order{Resource: &Resource{ID: request.ID, Failed: true}})
	} else {
		w.parent.tell(Report{Request: &request})
	}
	return request.ID
}

func (w *window) receive(order Order) {
	if resource := order.Resource; resource != nil {
		w.resources[resource.ID] = resource
		w.unseen = append(w.unseen, resource.ID)
	}
}

// nextResource waits for any answer that the page has not seen, and returns "" if none comes in time.
func (w *window) nextResource(millis int) string {
	timeout := time.After(time.Duration(millis) * time.Millisecond)
	for len(w.unseen) == 0 {
		select {
		case order := <-w.parent.orders:
			w.receive(order)
		case <-timeout:
			return ""
		}
	}
	return describe(w.awaitResource(w.unseen[0]))
}

func (w *window) awaitResource(id int) *Resource {
	for w.resources[id] == nil {
		w.receive(<-w.parent.orders)
	}
	w.unseen = slices.DeleteFunc(w.unseen, func(other int) bool { return other == id })
	return w.resources[id]
}

func describe(resource *Resource) string {
	described, _ := json.Marshal(resource) // strings and numbers only
	return string(described)
}

func (w *window) readable(id int) *Resource {
	if resource := w.resources[id]; resource != nil && !resource.Opaque {
		return resource
	}
	return &Resource{}
}

// runScript reports an uncaught exception, and returns its message.
func (w *window) runScript(source, name string) string {
	err := w.compiler.run(w.vm, source, w.budget)
	if err == nil {
		return ""
	}
	w.report(err.Error() + " (" + name + ")")
	return err.Error()
}

func (w *window) runResource(id int, url string) string {
	resource := w.awaitResource(id)
	message := w.runScript(decode(resource.Body, resource.Charset, w.page.Charset), url)
	if message != "" && resource.Opaque {
		return "Script error." // the real message may quote the script
	}
	return message
}

func (w *window) runMicrotasks() {
	for {
		count, err := w.vm.ExecutePendingJobs()
		if _, thrown := errors.AsType[*quickjs.Error](err); thrown {
			w.report(err.Error())
		} else if count == 0 {
			return
		}
	}
}

func (w *window) cookies() string {
	w.parent.tell(Report{ReadCookies: true})
	for {
		order := <-w.parent.orders
		if order.Cookies != nil {
			return order.Cookies.Text
		}
		w.receive(order)
	}
}

func (w *window) report(message string) {
	stopIfOutOfMemory(message)
	w.scriptErrors++
	if w.scriptErrors <= maxScriptErrors {
		w.parent.tell(Report{ScriptError: message})
	}
}

func (w *window) finish(refresh string, matched bool, problem, gaps string) {
	switch html := w.tree.Page(); {
	case problem != "":
		w.outcome = Outcome{Failure: problem}
	case int64(len(html)) > w.page.MaxSize:
		w.outcome = Outcome{TooLarge: true}
	default:
		w.outcome = Outcome{HTML: strings.ToValidUTF8(html, "\uFFFD"), Refresh: refresh, Matched: matched}
		if json.Unmarshal([]byte(gaps), &w.outcome.Gaps) != nil {
			w.outcome.Gaps = Gaps{} // the page has tampered with JSON
		}
		if w.unparsed != nil {
			w.outcome.Gaps.Fatal = append(w.outcome.Gaps.Fatal, "a parser for "+w.unparsed.Error())
		}
	}
}
