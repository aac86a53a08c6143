package proxy_test

import (
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// environment reads variables written as NAME=value, with | between them.
func environment(variables string) (*proxy.Environment, error) {
	values := map[string]string{}
	for variable := range strings.SplitSeq(variables, "|") {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	return proxy.FromEnvironment(func(name string) string { return values[name] })
}

func TestTheEnvironmentIsReadAsByCurl(t *testing.T) {
	const all, p, direct = "all_proxy=p:1|", "http://p:1", ""
	for _, c := range []struct{ variables, url, want string }{
		{"", "http://a.test", direct},
		{"http_proxy=http://p:1", "http://a.test", p},
		{"http_proxy=http://p:1", "https://a.test", direct},
		{"HTTP_PROXY=http://p:1", "http://a.test", direct},
		{"HTTPS_PROXY=p:1", "https://a.test", p},
		{"HTTPS_PROXY=q:2|https_proxy=p:1|all_proxy=q:2", "https://a.test", p},
		{"https_proxy=|ALL_PROXY=socks5h://p:1", "https://a.test", "socks5h://p:1"},
		{"http_proxy=me:secret@p", "http://a.test", "http://me:secret@p:1080"},
		{"http_proxy=HTTP://[::1]/", "http://a.test", "http://[::1]:1080/"},
		{all, "http://localhost", p},
		{all, "http://127.0.0.1", p},
		{all + "NO_PROXY=*", "http://a.test", direct},
		{all + "NO_PROXY=*|no_proxy=b.test", "http://a.test", p},
		{all + "no_proxy=*.test,*", "http://a.test", p},
		{all + "no_proxy=b.test, A.test", "http://a.test:8080", direct},
		{all + "no_proxy=a.test", "http://www.a.test.", direct},
		{all + "no_proxy=.a.test.", "http://a.test", direct},
		{all + "no_proxy=a.test", "http://nota.test", p},
		{all + "no_proxy=192.0.2.1", "http://192.0.2.1", direct},
		{all + "no_proxy=2.1", "http://192.0.2.1", p},
		{all + "no_proxy=192.0.2.9/24", "http://192.0.2.1", direct},
		{all + "no_proxy=192.0.2.0/24", "http://192.0.3.1", p},
		{all + "no_proxy=::1", "http://[::1]:8080", direct},
		{all + "no_proxy=2001:db8::/32", "http://[2001:db8::1]", direct},
	} {
		e, err := environment(c.variables)
		u, _ := task.ParseURL(c.url)
		got := direct
		if via := e.For(u); via != nil {
			got = via.String()
		}
		if got != c.want || err != nil {
			t.Errorf("%s for %s: %q, %v; want %q", c.variables, c.url, got, err, c.want)
		}
	}
}

func TestABadVariableIsNamedButNotQuoted(t *testing.T) {
	for _, variable := range []string{"http_proxy=ftp://me:secret@p", "HTTPS_PROXY=me:secret/@p:1", "all_proxy=me:secret@p:99999", "all_proxy=socks4://p"} {
		name, _, _ := strings.Cut(variable, "=")
		if _, err := environment(variable); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", variable, err)
		}
	}
}
