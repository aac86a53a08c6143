package cli

import (
	"github.com/spf13/pflag"

	"github.com/fetchpoint/fetchpoint/pkg/worker"
)

// FetchFlags adds the flags of a worker that apply to an embedded one too, and returns their names.
func FetchFlags(flags *pflag.FlagSet, config *worker.Config) (names []string) {
	WithVariables(flags, func(f *pflag.FlagSet) {
		f.StringSliceVar(&config.AllowNets, "allow-net", config.AllowNets, "private network that may be fetched from: a `CIDR`, an address or loopback (repeatable)")
		f.IntVar(&config.Fetches, "fetches", 0, "most requests in progress, over all sites (default: as memory and file descriptors allow)")
		f.StringSliceVar(&config.DNS, "dns", config.DNS, "name server to ask in place of the system's: an `ADDRESS` with an optional port (repeatable)")
		f.Float64Var(&config.RequestsPerSecond, "max-requests", 0, "most requests a second, over all sites")
		f.Var(Size{&config.BytesPerSecond}, "max-bandwidth", "most bytes a second, over all sites, such as 10MB")
		f.IntVar(&config.Script.Processes, "script-processes", 0, "pages that the script downloader renders at once (default two a core)")
		f.StringVar(&config.Browser.Path, "chromium", "", "`PATH` of Chromium (default: found on PATH)")
		f.IntVar(&config.Browser.Tabs, "tabs", 0, "pages that the browser downloader renders at once (default one a core, up to 4)")
		f.StringVar(&config.WebDriver.Endpoint, "webdriver", "", "`URL` of a WebDriver endpoint")
		f.IntVar(&config.WebDriver.Sessions, "webdriver-sessions", 1, "pages that WebDriver renders at once")
		f.StringVar(&config.WebDriver.ProxyListen, "webdriver-proxy-listen", "", "`ADDRESS` at which WebDriver's browser sends its traffic back (default loopback)")
		f.StringVar(&config.WebDriver.ProxyAdvertise, "webdriver-proxy-advertise", "", "`HOST` by which that browser reaches this machine")
		f.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	})
	return names
}
