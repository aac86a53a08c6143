package script_test

import (
	_ "embed"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/render/rendertest"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/browser"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

//go:embed testdata/changes.js
var randomChanges string

var domCases = []struct{ name, body, want string }{
	{"modules", `
		<script type="importmap">{"imports": {"sums": "/lib/sums.js", "lib/": "/lib/"}}</script>
		<script nomodule>log.push('nomodule')</script>
		<script type="module" src="/lib/first.js"></script>
		<script type="module">
			import { add } from 'sums';
			const { url } = await import('lib/where.js');
			done([log, add(1), new URL(url).pathname].join(' '))</script>`,
		"first 42 /lib/where.js"},
	{"order of scripts", `
		<script defer src="/a.js"></script><script src="/b.js"></script>
		<script>
			Promise.resolve().then(() => log.push('microtask'));
			document.write('<script src="/c.js"><\/script>');
			document.write('<script>log.push("written")<\/script>');
			log.push(document.readyState);
			document.addEventListener('DOMContentLoaded', () => log.push('ready'));
			addEventListener('load', () => done(log))</script>
		<script type="text/template">log.push('template')</script><script>let last = 'last'</script><script>log.push(last)</script>`,
		"b,loading,microtask,c,written,last,a,ready"},
	{"inserted scripts", `<div id="box"></div><script>
		const add = fields => document.head.appendChild(Object.assign(document.createElement('script'), fields));
		box.innerHTML = '<script>log.push("inert")<\/script>';
		add({text: 'log.push("inline")'});
		log.push('after');
		add({src: '/a.js', async: false});
		add({src: '/b.js', async: false, onload: () => add({src: '/absent.js', onerror: () => done(log)})});
		</script>`,
		"inline,after,a,b"},
	{"a large literal", `<script>JSON.parse = null</script><script>var state = {"text": "` + strings.Repeat("x", 100_000) + `"}; done(state.text.length)</script>`,
		"100000"},
	{"tag soup", `<div id="soup"><p>a<b>b<i>c</b>d</i><table>e<tr><td>f</table><ul><li>g<li>h &amp i</ul></div>
		<script>done(soup.innerHTML.replace(/</g, '[').replace(/>/g, ']').replace(/&/g, '+'))</script>`,
		"[p]a[b]b[i]c[/i][/b][i]d[/i][/p]e[table][tbody][tr][td]f[/td][/tr][/tbody][/table][ul][li]g[/li][li]h +amp; i[/li][/ul]"},
	{"MutationObserver", `<div id="box" class="old"><i>text</i><u></u></div><script>
		new MutationObserver((records, observer) => {
			observer.disconnect();
			done(records.map(r => [r.type, r.target.nodeName, r.oldValue, r.addedNodes.length, r.removedNodes.length].join(':')).join(' '));
		}).observe(box, {subtree: true, childList: true, attributeFilter: ['class'], attributeOldValue: true, characterDataOldValue: true});
		box.className = 'new';
		box.title = 'unwatched';
		box.firstChild.firstChild.data = 'changed';
		box.lastChild.remove();
		box.append('a', 'b');
		</script>`,
		"attributes:DIV:old:0:0 characterData:#text:text:0:0 childList:DIV::0:1 childList:DIV::2:0"},
	{"custom elements", `<x-price amount="1"></x-price><script>
		customElements.define('x-price', class extends HTMLElement {
			static observedAttributes = ['amount'];
			constructor() { super(); this.attachShadow({mode: 'open'}).innerHTML = '<b>$</b>' }
			attributeChangedCallback(name, before, after) { log.push(before + '/' + after) }
			connectedCallback() { log.push('in' + this.shadowRoot.querySelector('b').textContent) }
			disconnectedCallback() { log.push('out') }
		});
		const made = document.createElement('x-price');
		made.setAttribute('amount', 2);
		document.body.append(made);
		made.setAttribute('amount', 3);
		made.remove();
		document.body.insertAdjacentHTML('beforeend', '<x-price amount="4"></x-price>');
		done(log)</script>`,
		"null/1,in$,null/2,in$,2/3,out,null/4,in$"},
	{"events", `<div id="outer"><button id="inner" onclick="log.push(this.id)"></button></div><script>
		addEventListener('click', () => log.push('window'));
		outer.addEventListener('click', () => log.push('capture'), {capture: true, once: true});
		outer.addEventListener('click', () => { throw new Error('ignored') });
		onerror = message => { log.push('onerror') };
		inner.click();
		inner.dispatchEvent(new CustomEvent('click'));
		done(log)</script>`,
		"capture,inner,onerror,window,inner"},
	{"collections", `<div id="box" data-first-name="a"><i class="x y"></i></div><b id="far"></b><script>
		const live = document.getElementsByTagName('i'), fixed = box.querySelectorAll('i'), loose = document.createElement('p');
		log.push(live.length, loose.children.length);
		box.append(document.createElement('i'));
		loose.append(document.createElement('i'));
		box.dataset.lastName = 'b';
		done([log, live.length, fixed.length, [...loose.children].length, box.querySelector('#far'), [...fixed[0].classList], Object.entries(box.dataset)].join(' '))
		</script>`,
		"1,0 2 1 1  x,y firstName,a,lastName,b"},
	{"selectors and XPath", `<ul id="list"><li id="a"><ul><li id="b" class="x"></ul><li id="c" class="x"></ul><p id="d"></p><script>
		const ids = selector => [...list.querySelectorAll(selector)].map(e => e.id).join('');
		const found = document.evaluate('//li[@class="x"]', document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
		done([ids(':scope > li'), ids('.x, #a'), ids('li:not(:hover):has(li)'), ids(':where(p, .x)'), found.snapshotItem(1).id])</script>`,
		"ac,abc,a,bc,c"},
	{"location", `<base href="/lib/"><a id="link" href="../x y?ü"></a><script>
		history.pushState({n: 1}, '', 'page?q=1');
		onhashchange = () => done([link.pathname + link.search, location.pathname, location.search, location.hash, state.n, history.state]);
		const { state } = history;
		location.hash = 'top'</script>`,
		"/x%20y?%C3%BC,/lib/page,?q=1,#top,1,"},
	{"request bodies", `<form id="form"><input name="a" value="ü"><input type="checkbox" name="b"><select name="c"><option>1<option selected>2</select></form><script>
		const post = body => fetch('/echo', {method: 'POST', body});
		const stop = new AbortController();
		const stopped = fetch('/a.js', {signal: stop.signal}).catch(error => error.name);
		stop.abort();
		Promise.all([
			post(new URLSearchParams([...new FormData(form)])).then(r => r.text()).then(text => text.replace('&', ' ')),
			post(new Uint8Array([0, 255])).then(r => r.arrayBuffer()).then(bytes => new Uint8Array(bytes).join('.')),
			post(new FormData(form)).then(r => r.text()).then(text => text.includes('name="c"\r\n\r\n2\r\n')),
			post('ab').then(r => r.body.getReader().read()).then(chunk => chunk.value.length),
			stopped,
		]).then(done)</script>`,
		"a=%C3%BC c=2,0.255,true,2,AbortError"},
	{"constructors and accessors", `<p id="box">a</p><script>
		const take = (name, node) => Object.getOwnPropertyDescriptor(Node.prototype, name).get.call(node);
		const fragment = new DocumentFragment();
		fragment.append(new Text('b'), new Comment('c'));
		box.append(fragment);
		Object.getOwnPropertyDescriptor(Node.prototype, 'nodeValue').set.call(take('firstChild', box), 'z');
		done([take('textContent', box), take('nodeType', take('lastChild', box)), take('parentNode', box).nodeName, take('childNodes', box).length,
			String(box), box.firstChild.constructor === Text, new DOMException('', 'AbortError').code])</script>`,
		"zb,8,BODY,3,[object HTMLParagraphElement],true,20"},
	{"shadow trees", `<div id="box"><b slot="s">light</b></div><p id="declared"><template shadowrootmode="open"><i>given</i></template></p><script>
		customElements.define('x-in', class extends HTMLElement { connectedCallback() { log.push('in') } disconnectedCallback() { log.push('out') } });
		const root = box.attachShadow({mode: 'open'});
		root.innerHTML = '<x-in></x-in><slot name="s"></slot>';
		document.addEventListener('ping', event => log.push(event.target.id));
		for (const composed of [false, true]) root.firstChild.dispatchEvent(new Event('ping', {bubbles: true, composed}));
		log.push(root.lastChild.assignedElements()[0].textContent, root.firstChild.isConnected, declared.shadowRoot.textContent);
		box.remove();
		done(log)</script>`,
		"in,box,light,true,given,out"},
	{"files", `<script>
		const file = new File(['ä', new Blob([new Uint8Array([98])])], 'a.txt', {type: 'text/plain'});
		const read = new Promise(end => Object.assign(new FileReader(), {onload: event => end(event.target.result)}).readAsDataURL(file));
		Promise.all([file.size, file.slice(2).text(), read, fetch('/echo', {method: 'POST', body: file}).then(r => r.blob()).then(blob => blob.text()),
			fetch(URL.createObjectURL(file)).then(r => r.text())]).then(done)</script>`,
		"3,b,data:text/plain;base64,w6Ri,äb,äb"},
	{"selects, forms and tables", `<form id="form"><select name="size"></select></form><table id="table"></table><script>
		const { size } = form;
		size[0] = new Option('S');
		size.options[1] = new Option('L', 'l');
		size.add(new Option('M'), 1);
		size.options.length = 2;
		table.insertRow().insertCell().textContent = 'x';
		table.createTHead().insertRow().insertCell().textContent = 'h';
		done([size.textContent, size[1].index, table.textContent, table.tBodies[0].rows[0].rowIndex])</script>`,
		"SM,1,hx,1"},
	{"written markup", `<div id="box">a<script>
		document.write('<b id="open">b<i', ' title="x>y">c</i>');
		log.push(document.getElementById('open').lastChild.title);
		document.writeln('<script>document.write("<u>d</u>")<\/script>e')</script>f</b><table><script>log.push(box.childNodes.length)</script><p id="out">g<tr></table></div>
		<script>done([log, box.childNodes.length, out.nextSibling.nodeName, box.innerHTML.replace(/<script.*?<\/script>|\n/gs, '')].join(' ').replace(/[<>&]/g, '|'))</script>`,
		`x|y,4 5 TABLE a|b id="open"|b|i title="x|gt;y"|c|/i||u|d|/u|ef|/b||p id="out"|g|/p||table||tbody||tr||/tr||/tbody||/table|`},
	{"the order of attributes", `<a id="link" title="a>b" href="/" class="c"></a><script>
		const made = Object.assign(document.createElement('template'), {innerHTML: '<p><br><b z y x></b>'});
		done([link.getAttributeNames(), made.content.querySelector('b').getAttributeNames()].join(' '))</script>`,
		"id,title,href,class z,y,x"},
	{"tags that are never closed", `<div id="box">` + strings.Repeat("<font><div>a", 1000) + `<script>done(box.textContent.indexOf('done'))</script>`, "1000"},
	{"live lists", `<div id="box"><i class="x" id="one"></i><i class="x"></i><i></i></div><script>
		const marked = box.getElementsByClassName('x'), all = box.children, keys = [];
		for (const key in all) if (key < 9) keys.push(key);
		log.push(keys.join(''), all.one === one, [].slice.call(all).length);
		while (marked[0]) marked[0].className = '';
		while (all[0]) log.push(all[0].remove());
		done([log, all.length, box.attributes.id.value, box.attributes[0] === box.getAttributeNode('id')])</script>`,
		"012,true,3,,,,0,box,true"},
	{"SVG and templates", `<svg id="art" viewBox="0 0 1 1"><linearGradient/><use xlink:href="#a"/></svg><template id="mould"><p id="inside">a</p></template><script>
		const use = art.lastChild, xlink = 'http://www.w3.org/1999/xlink';
		use.setAttributeNS(xlink, 'xlink:href', use.getAttributeNS(xlink, 'href') + 'b');
		log.push(document.querySelector('[viewBox] > linearGradient').tagName, use.getAttribute('xlink:href'), document.querySelector('#inside'));
		const copy = mould.cloneNode(true);
		mould.content.firstChild.append('b');
		done([log, copy.content.textContent, mould.innerHTML.length, mould.childNodes.length, mould.content.ownerDocument === document])</script>`,
		"linearGradient,#ab,,a,21,0,false"},
	{"built-ins", `<script>
		localStorage.setItem('n', 1);
		done([
			atob(btoa('\xff!')), new TextDecoder().decode(new TextEncoder().encode('梨')), localStorage.n, (1234.5).toLocaleString('en-US'),
			structuredClone(new Map([[1, 2]])).get(1), new DOMParser().parseFromString('<title>t', 'text/html').title,
			matchMedia('(min-width: 600px)').matches, new Date(0) instanceof Date, typeof undeclared, /\[native code/.test(document.querySelectorAll),
		].join(' '))</script>`,
		"ÿ! 梨 1 1,234.5 2 t true true undefined true"},
}

func serveDOMCases(t *testing.T) *rendertest.Site {
	site := rendertest.NewSite(t)
	for _, name := range []string{"a", "b", "c"} {
		site.Serve("/"+name+".js", `log.push('`+name+`')`)
	}
	site.Serve("/lib/first.js", `import './sums.js'; log.push('first')`)
	site.Serve("/lib/sums.js", `export const add = n => n + 41`)
	site.Serve("/lib/where.js", `export const url = import.meta.url`)
	site.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	return site
}

// Chromium runs the same pages, so that what is expected is what a browser does.
func TestDOM(t *testing.T) {
	downloaders := map[string]fetcher.Downloader{fetcher.Script: newDownloader(t)}
	if reference, err := browser.New(browser.Config{HTTP: rendertest.HTTP(t)}); err == nil {
		defer reference.Close()
		downloaders[fetcher.Browser] = reference
	}
	site := serveDOMCases(t)
	for _, c := range domCases {
		url := site.Serve("/"+strings.ReplaceAll(c.name, " ", "-"), rendertest.Page(`<script>var log = []</script>`+c.body))
		for name, d := range downloaders {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				rendertest.NewClient(t, d, rendertest.Done).Get(url).Want(rendertest.Finished(c.want))
			})
		}
	}
}

// TestRandomChanges has Chromium and script make the same changes to the same trees, and describe each step.
func TestRandomChanges(t *testing.T) {
	reference, err := browser.New(browser.Config{HTTP: rendertest.HTTP(t)})
	if err != nil {
		t.Skip(err)
	}
	defer reference.Close()
	url := rendertest.NewSite(t).Serve("/changes", rendertest.Script(randomChanges))
	steps := func(d fetcher.Downloader) []string {
		return regexp.MustCompile(`(?m)^step \d.*$`).FindAllString(rendertest.NewClient(t, d, rendertest.Done).Get(url).HTML, -1)
	}
	got, want := steps(newDownloader(t)), steps(reference)
	if len(got) != len(want) || len(want) < 1000 {
		t.Fatalf("script took %d steps, and Chromium %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("after %s\nscript:   %s\nChromium: %s", want[max(i-1, 0)], got[i], want[i])
		}
	}
}

func TestPages(t *testing.T) {
	d, site := newDownloader(t), rendertest.NewSite(t)
	client := func(t *testing.T) *rendertest.Client { return rendertest.NewClient(t, d, rendertest.Done) }

	t.Run("errors are reported, and the page goes on", func(t *testing.T) {
		client(t).Get(site.Serve("/errors", rendertest.Page(`
			<script>null.x</script><script>if (</script><script src="/absent.js"></script>
			<script type="module">throw new RangeError('in a module')</script>
			<script>(function deeper() { deeper() })()</script>
			<script>setTimeout(() => { setTimeout(done, 9, 'on'); throw new Error('in a timer') })</script>`))).
			Want(rendertest.Finished("on")).
			WantErrors("TypeError", "SyntaxError", "/absent.js: the server answered 404", "in a module", "stack overflow", "in a timer")
	})
	t.Run("the clock skips waits up to its horizon", func(t *testing.T) {
		c := rendertest.NewClient(t, d, "")
		c.Settings.Render.Wait = fetcher.WaitIdle
		got := c.Get(site.Serve("/clock", rendertest.Script(`
			const start = Date.now();
			setInterval(() => {}, 100);
			setTimeout(() => done(new Date() - start >= 4000), 4000);
			setTimeout(() => document.body.remove(), 3600e3)`)))
		got.Want(rendertest.Finished("true"))
	})
	t.Run("a selector that never matches", func(t *testing.T) {
		client(t).WantFailure(site.Serve("/still", "<p>"), task.KindTimeout, "render.selector")
	})
	t.Run("a bad selector", func(t *testing.T) {
		rendertest.NewClient(t, d, "p[").WantFailure(site.URL+"/still", task.KindRender, "not a valid selector")
	})
	t.Run("a DOM beyond max_size", func(t *testing.T) {
		c := client(t)
		c.Settings.MaxSize = 10_000
		c.WantFailure(site.Serve("/large", rendertest.Script(`done('x'.repeat(10000))`)), task.KindTooLarge, "10000")
	})
	t.Run("one huge allocation", func(t *testing.T) {
		c := client(t)
		c.Settings.Render.MaxMemory = 64 << 20
		c.WantFailure(site.Serve("/huge", rendertest.Script(`done(); new ArrayBuffer(1 << 30)`)), task.KindRender, "64 MiB")
	})
	t.Run("dropped nodes are freed, and held ones kept", func(t *testing.T) {
		c := client(t)
		c.Settings.Render.MaxMemory = 128 << 20
		c.Get(site.Serve("/churn", rendertest.Script(`
			const box = document.createElement('div'), markup = '<p>a</p>'.repeat(10000);
			box.innerHTML = '<p><template><b>b</b></template><i>i</i>';
			box.querySelector('template').content.firstChild.mark = 'kept';
			const held = box.querySelector('i');
			for (let i = 0; i < 100; i++) {
				box.innerHTML = markup;
				box.firstChild.childNodes.cycle = box.firstChild;
			}
			done([held.previousSibling.content.firstChild.mark, held.parentNode.textContent, box.children.length])`))).Want(rendertest.Finished("kept,i,10000"))
	})
	t.Run("markup that the parser drops", func(t *testing.T) {
		client(t).WantFailure(site.Serve("/dropped", rendertest.Script("done()")+`<svg><foreignObject><template></template></foreignObject></svg>more`), task.KindRender, "template within SVG")
	})
	t.Run("nothing of the host or the last page is in reach", func(t *testing.T) {
		url := site.Serve("/reach", rendertest.Script(`
			const names = Object.getOwnPropertyNames(window).filter(name => /^(host_|std$|os$|process|require|renderPage)/.test(name));
			Promise.allSettled([import('std'), import('os')]).then(tries => {
				done([names.length, tries.map(r => r.status), typeof [].mark]);
				Array.prototype.mark = 1;
			})`))
		for range 2 {
			client(t).Get(url).Want(rendertest.Finished("0,rejected,rejected,undefined"))
		}
	})
	t.Run("another origin's script runs, but is not read", func(t *testing.T) {
		other := rendertest.NewSite(t)
		site.Handle("/away", http.RedirectHandler(other.Serve("/secret.txt", "secret"), http.StatusFound))
		client(t).Get(site.Serve("/opaque", rendertest.Page(`
			<script>var log = []; onerror = message => { log.push(message) }</script>
			<script src="`+other.Serve("/library.js", "log.push('ran')")+`"></script><script src="/away"></script>
			<script>Promise.all([
				fetch('/away').catch(() => 'refused'),
				fetch('/away', {mode: 'no-cors'}).then(async r => r.status + '[' + await r.text() + ']'),
				import('`+other.URL+`/library.js').catch(() => 'refused'),
			]).then(seen => done([log, seen]))</script>`))).
			Want(rendertest.Finished("ran,Script error.,refused,0[],refused"))
	})
	t.Run("forms", func(t *testing.T) {
		site.Serve("/found", rendertest.Finished("found"))
		form := func(method string) string {
			return rendertest.Page(`<form action="/found" method="` + method + `"><input name="q" value="a b"></form>
				<script>document.forms[0].submit(); done('stayed')</script>`)
		}
		if got := client(t).Get(site.Serve("/get", form("get"))); got.FinalURL != site.URL+"/found?q=a+b" {
			t.Errorf("ended at %s", got.FinalURL)
		}
		client(t).Get(site.Serve("/post", form("post"))).Want(rendertest.Finished("stayed")).WantErrors("did not submit a form by POST")
	})
}
