package localhttp

import (
	"net"
	"net/http"
	"testing"
)

func TestAddressIsLoopbackUnlessAHostIsNamed(t *testing.T) {
	for given, want := range map[string]string{
		"9420": "127.0.0.1:9420", ":9420": "127.0.0.1:9420", "0.0.0.0:1": "0.0.0.0:1", "[::1]:0": "[::1]:0",
		"": "", "localhost": "", "65536": "", "http://localhost:80": "", "host:-1": "",
	} {
		if got, err := Address(given); got != want || (err != nil) != (want == "") {
			t.Errorf("Address(%q) = %q, %v; want %q", given, got, err, want)
		}
	}
}

func TestLoopbackRefusesForeignHosts(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go Serve(t.Context(), listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) //nolint:errcheck // the requests show a failure
	for host, want := range map[string]int{
		"127.0.0.1:80": 200, "LocalHost:8080": 200, "localhost": 200, "[::1]:1": 200,
		"shop.example": 403, "localhost.shop.example": 403, "127.0.0.1.shop.example:80": 403, "0.0.0.0": 403,
	} {
		request, _ := http.NewRequest(http.MethodGet, "http://"+listener.Addr().String(), nil)
		request.Host = host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("Host %s: status %d, not %d", host, response.StatusCode, want)
		}
	}
}
