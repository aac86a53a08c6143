package testenv

import (
	"os"
	"strings"
)

// toolEnvironment keeps the machine's proxies for the go command, which may need them for modules.
var toolEnvironment = os.Environ()

// A worker would send a test's requests through the machine's proxies, so no test that imports this package has any.
func init() {
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		os.Unsetenv(name)
		os.Unsetenv(strings.ToUpper(name))
	}
}
