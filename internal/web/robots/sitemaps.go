package robots

import "regexp"

var sitemapLine = regexp.MustCompile(`(?i)(?:^|[\r\n])[^\w#]*site-?maps?\s*:[ \t]*(\S+)`)

// Sitemaps returns the URLs in the Sitemap lines of a robots.txt, as they are written.
func Sitemaps(body []byte) (urls []string) {
	for _, line := range sitemapLine.FindAllStringSubmatch(plainText(body), -1) {
		urls = append(urls, line[1])
	}
	return urls
}
