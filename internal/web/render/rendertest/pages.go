package rendertest

import (
	"io"
	"net/http"
	"testing"
)

// Done matches once a page has called done.
const Done = "#done"

// Page wraps body in a document that defines done(text), which adds <p id="done">text</p>.
func Page(body string) string {
	return `<!DOCTYPE html><html><head><title>Test</title><script>
function done(text) {
  var p = document.createElement('p');
  p.id = 'done';
  p.textContent = text;
  document.body.appendChild(p);
}
</script></head><body>` + body + `</body></html>`
}

// Script is a Page with one script.
func Script(source string) string { return Page("<script>" + source + "</script>") }

// Finished is what done(text) adds to a page.
func Finished(text string) string { return `<p id="done">` + text + `</p>` }

// Case is a page, and what only running its scripts puts in it.
type Case struct{ Name, URL, Want string }

// CorePages serves the pages that every downloader must render.
func CorePages(t testing.TB) []Case {
	s := NewSite(t)
	s.serveLibrary(t, "/jquery.js", "jquery/dist/jquery.min.js")
	s.serveLibrary(t, "/react.js", "react/umd/react.production.min.js")
	s.serveLibrary(t, "/react-dom.js", "react-dom/umd/react-dom.production.min.js")
	s.serveLibrary(t, "/vue.js", "vue/dist/vue.global.prod.js")
	s.Serve("/fruit.json", `["äpple","梨"]`)
	s.HandleFunc("/members", func(w http.ResponseWriter, r *http.Request) {
		page := `<p id="done">no ticket</p>`
		if ticket, err := r.Cookie("ticket"); err == nil {
			page = Finished("ticket " + ticket.Value)
		}
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, page)
	})
	const list = `<ul id="done"><li>äpple</li><li>梨</li></ul>`

	pages := []struct{ name, html, want string }{
		{"write", Page(`<b><script>document.write('<p id="do'); document.write('ne">' + 6 * 7)</script> more</p></b>`), Finished("42 more")},
		{"timeout", Script(`setTimeout(function (n) { done(n + 1) }, 50, 41)`), Finished("42")},
		{"xhr", Script(`
			var xhr = new XMLHttpRequest();
			xhr.onreadystatechange = function () { if (xhr.readyState == 4) done(xhr.status + ' ' + JSON.parse(xhr.responseText)) };
			xhr.open('GET', 'fruit.json');
			xhr.send();`), Finished("200 äpple,梨")},
		{"fetch", Script(`fetch('/fruit.json').then(r => r.json()).then(fruit => done(fruit.join('+')))`), Finished("äpple+梨")},
		{"cookie", Script(`document.cookie = 'ticket=' + 6 * 7 + '; path=/'; location.href = '/members'`), Finished("ticket 42")},
		{"jquery", Page(`<script src="/jquery.js"></script><main></main><script>
			$(function () {
				$.getJSON('/fruit.json', function (fruit) {
					var list = $('<ul id="done">').on('grow', function (event, name) { $('<li>').text(name).appendTo(this) });
					$.each(fruit, function (i, name) { list.trigger('grow', name) });
					$('body > main:first').append(list);
				});
			})</script>`), "<main>" + list},
		{"react", Page(`<main></main><script src="/react.js"></script><script src="/react-dom.js"></script><script>
			function Fruit() {
				const [fruit, setFruit] = React.useState();
				React.useEffect(() => { fetch('/fruit.json').then(r => r.json()).then(setFruit) }, []);
				return fruit && React.createElement('ul', {id: 'done'}, fruit.map(name => React.createElement('li', {key: name}, name)));
			}
			ReactDOM.createRoot(document.querySelector('main')).render(React.createElement(Fruit))</script>`), "<main>" + list},
		{"vue", Page(`<main><ul v-if="fruit" :id="'done'"><li v-for="name in fruit">{{ name }}</li></ul></main>
			<script src="/vue.js"></script><script>
			Vue.createApp({
				data: () => ({fruit: null}),
				async mounted() { this.fruit = await (await fetch('/fruit.json')).json() },
			}).mount('main')</script>`), list},
	}
	var cases []Case
	for _, page := range pages {
		cases = append(cases, Case{page.name, s.Serve("/"+page.name, page.html), page.want})
	}
	return cases
}
