// Browsers accept certificates with a negative serial number, and some sites have one.
//go:debug x509negativeserial=1

// Custom-worker is the stock worker with a point, a downloader and a proxy provider of its own.
// It takes the same flags, and sites.yaml shows how settings name the three.
// As `custom-worker seeder ...` it is the seeder, with the same three in an embedded fetch.
package main

import (
	"os"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
	"github.com/fetchpoint/fetchpoint/pkg/worker/seedercmd"
	"github.com/fetchpoint/fetchpoint/pkg/worker/workercmd"
)

func main() {
	config := worker.Config{
		Points:         map[string]plugins.Factory{"stamp": newStamp},
		Downloaders:    map[string]fetcher.Downloader{"echo": echo{}},
		ProxyProviders: map[string]proxy.Provider{"gateway": gateway{}},
	}
	if len(os.Args) > 1 && os.Args[1] == "seeder" {
		os.Args = os.Args[1:]
		seedercmd.Main(config)
	}
	workercmd.Main(config)
}
