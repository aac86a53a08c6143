package embedded

import (
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// offer returns a result as NATS would get it.
func offer(h *Handover, key string, page *task.Page) *task.FetchResult {
	r := &task.FetchResult{Key: key, Page: page}
	if h.Offer(r) {
		r.Page = page.WithoutBody()
	}
	return r
}

func TestTheReaderGetsTheBodyOfWhicheverDuplicateIsStored(t *testing.T) {
	for stored, want := range []string{"first", "second"} {
		h := NewHandover(Scratch)
		results := []*task.FetchResult{offer(h, "k", task.TextPage("text/plain", "first")), offer(h, "k", task.TextPage("text/plain", "second"))}
		if results[0].Page.HasBody() {
			t.Error("the first body went to NATS")
		}
		h.Complete(results[stored])
		if got := string(results[stored].Page.Body); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		offer(h, "k", task.TextPage("text/plain", "late"))
		if !h.room.TryAcquire(mostHandedOver) {
			t.Error("a page still takes up room")
		}
	}
}

func TestARunThatCanBeResumedStoresEveryBody(t *testing.T) {
	h, page := NewHandover(Durable), &task.Page{Encoding: task.Gzip, Body: []byte("gzipped"), Size: 5}
	page.KeepInflated([]byte("plain"))
	if !offer(h, "k", page).Page.HasBody() {
		t.Fatal("the body was left out")
	}
	read := &task.FetchResult{Key: "k", Page: &task.Page{Encoding: task.Gzip, Body: []byte("gzipped"), Size: 5}}
	h.Complete(read)
	if body, err := read.Page.Bytes(); string(body) != "plain" {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestPagesGoThroughNATSWhileTheReaderIsStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, page := NewHandover(Scratch), &task.Page{Size: mostHandedOver / 4, Body: make([]byte, mostHandedOver/4)}
		for i := range 6 {
			if whole := offer(h, strconv.Itoa(i), page).Page.HasBody(); whole != (i >= 4) {
				t.Errorf("page %d is stored whole: %t", i, whole)
			}
		}
	})
}
