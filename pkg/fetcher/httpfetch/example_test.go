package httpfetch_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/guard"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

func ExampleFetch() {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=gbk")
		fmt.Fprint(w, "\xc4\xe3\xba\xc3")
	}))
	defer site.Close()

	// A public site needs no guard of its own: pass httpfetch.Config{}.
	local, err := guard.New([]string{guard.Loopback})
	if err != nil {
		log.Fatal(err)
	}
	result, err := httpfetch.Fetch(context.Background(), httpfetch.Config{Guard: local}, nil, &task.Task{URL: site.URL})
	if err != nil {
		log.Fatal(err)
	}
	defer result.Close()

	text, err := result.Page.Text()
	fmt.Println(result.Outcome, result.Status, text, err)
	// Output: ok 200 你好 <nil>
}
