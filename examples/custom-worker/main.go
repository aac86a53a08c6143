// Browsers accept certificates with a negative serial number, and some sites have one.
//go:debug x509negativeserial=1

// Custom-worker is the stock worker with a point, a downloader and a proxy provider of its own.
// It takes the same flags, and sites.yaml shows how settings name the three.
package main

import (
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/proxy"
	"github.com/fetchpoint/fetchpoint/pkg/plugins"
	"github.com/fetchpoint/fetchpoint/pkg/worker"
	"github.com/fetchpoint/fetchpoint/pkg/worker/workercmd"
)

func main() {
	workercmd.Main(worker.Config{
		Points:         map[string]plugins.Factory{"stamp": newStamp},
		Downloaders:    map[string]fetcher.Downloader{"echo": echo{}},
		ProxyProviders: map[string]proxy.Provider{"gateway": gateway{}},
	})
}
