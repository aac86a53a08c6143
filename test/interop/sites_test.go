package interop

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/testenv"
)

// site is a real one on loopback.
type site struct {
	origin string
	stop   func()
	// seed is the path to start from, and samples are those to look at.
	seed    string
	samples []string
	// flags are the seeder's and wgetFlags are wget's. logIn, if set, logs Chromium in.
	flags, wgetFlags []string
	logIn            func(*chromium)
}

func serveFolder(t *testing.T, folder, seed string, samples ...string) *site {
	if _, err := os.Stat(folder); err != nil {
		t.Skip(err)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(folder)))
	t.Cleanup(server.Close)
	return &site{origin: server.URL, stop: server.Close, seed: seed, samples: samples, flags: []string{"--no-parent"}, wgetFlags: []string{"--no-parent"}}
}

// djangoProject is Django's admin, with one user.
const djangoProject = `
import sys
import django
from django.conf import settings
from django.core.management import call_command

contrib = "django.contrib."
settings.configure(
    DEBUG=True, SECRET_KEY="test", ROOT_URLCONF=__name__, STATIC_URL="/static/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}},
    PASSWORD_HASHERS=[contrib + "auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=[contrib + app for app in "admin auth contenttypes sessions messages staticfiles".split()],
    MIDDLEWARE=[contrib + "sessions.middleware.SessionMiddleware", "django.middleware.csrf.CsrfViewMiddleware",
                contrib + "auth.middleware.AuthenticationMiddleware", contrib + "messages.middleware.MessageMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True, "OPTIONS": {"context_processors": [
        "django.template.context_processors.request", contrib + "auth.context_processors.auth", contrib + "messages.context_processors.messages"]}}],
)
django.setup()
from django.contrib import admin
from django.contrib.auth.models import User
from django.urls import path

urlpatterns = [path("admin/", admin.site.urls)]
call_command("migrate", verbosity=0)
User.objects.create_superuser("root", password="sesame")
call_command("runserver", sys.argv[1], use_reloader=False)
`

// sortedLists matches the admin's lists in each order of their columns, of which there are thousands.
const sortedLists = `[?&]o=`

// startDjango serves the admin. The seeder logs in with a password, and wget with its session.
func startDjango(t *testing.T, password string) (*site, *testenv.Process) {
	dir, port := t.TempDir(), testenv.FreePort(t)
	server := &testenv.Process{Path: "/usr/bin/python3", Args: []string{"-c", djangoProject, testenv.Address(port)}, Dir: dir}
	server.Start(t).AwaitPort(port)
	origin := "http://" + testenv.Address(port)
	settings := filepath.Join(dir, "sites.yaml")
	must(0, os.WriteFile(settings, fmt.Appendf(nil, `sites: {127.0.0.1: {plugins: [download, login: {url: "%s/admin/login/?next=/admin/",
		form_page: "%[1]s/admin/login/", form: {username: root, password: %s}, logged_out: {redirect: /admin/login/}}]}}`, origin, password), 0o600))
	s := &site{
		origin: origin, stop: server.Kill, seed: "/admin/", flags: []string{"--sites", settings, "--nofollow", "ignore", "--exclude", sortedLists},
		samples: []string{"/admin/", "/admin/auth/user/", "/admin/auth/user/1/change/", "/admin/auth/group/add/"},
	}
	s.logIn = func(c *chromium) {
		c.show(origin + "/admin/login/")
		c.eval(`(id_username.value = "root", id_password.value = "sesame",
			fetch("", { method: "POST", body: new FormData(document.forms[0]), redirect: "manual" }).then(() => ""))`)
		s.wgetFlags = []string{"--header", "Cookie: " + strings.Join(c.cookies(), "; "), "--reject-regex", "logout|" + sortedLists, "-e", "robots=off"}
	}
	return s, server
}
