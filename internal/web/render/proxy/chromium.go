package proxy

import "strings"

// ChromiumFlags start a headless Chromium that is quiet, and has no way to the network but the proxy at address.
func ChromiumFlags(address string) []string {
	host := strings.Trim(address[:strings.LastIndexByte(address, ':')], "[]")
	return []string{
		"--headless", "--disable-gpu", "--hide-scrollbars", "--mute-audio", "--window-size=1280,800",

		"--proxy-server=http://" + address,
		"--proxy-bypass-list=<-loopback>",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE " + host,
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
