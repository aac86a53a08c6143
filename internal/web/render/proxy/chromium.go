package proxy

import "strings"

// Bypass is the list of hosts that skip the proxy: none, not even loopback.
const Bypass = "<-loopback>"

// ChromiumFlags start a headless Chromium that is quiet, and can reach nothing but proxies on host.
// They hold no secret, as any user of a machine can read them.
func ChromiumFlags(host string) []string {
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return []string{
		"--headless", "--disable-gpu", "--hide-scrollbars", "--mute-audio", "--window-size=1280,800",
		"--host-resolver-rules=MAP *" + nameSuffix + " " + host + ", MAP * ~NOTFOUND",
		"--ignore-certificate-errors", // it sees only the proxy's certificate
		"--disable-quic",
		"--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
		"--webrtc-ip-handling-policy=disable_non_proxied_udp",

		"--no-first-run", "--no-default-browser-check", "--no-pings", "--disable-background-networking",
		"--disable-breakpad", "--disable-client-side-phishing-detection", "--disable-component-update",
		"--disable-component-extensions-with-background-pages", "--disable-default-apps",
		"--disable-domain-reliability", "--disable-extensions", "--disable-sync", "--metrics-recording-only",
		"--password-store=basic", "--use-mock-keychain",

		"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows",
		"--disable-renderer-backgrounding", "--disable-dev-shm-usage", "--disable-hang-monitor",

		"--disable-features=" + strings.Join([]string{
			// These make requests of their own, or change a page's.
			"AutofillServerCommunication", "NetworkTimeServiceQuerying", "OptimizationHints", "MediaRouter", "Translate",
			"HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "HttpsFirstModeIncognito", "WebRtcHideLocalIpsWithMdns",
			// These more than double the CPU that a page costs.
			"WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "InitialWebUI", "SpareRendererForSitePerProcess",
		}, ","),
	}
}
