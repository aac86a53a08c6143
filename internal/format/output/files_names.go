package output

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

var (
	notInSlug   = regexp.MustCompile(`[^a-z0-9]+`)
	plainEnding = regexp.MustCompile(`^\.[a-z0-9]{1,8}$`)
	// deviceName matches what Windows allows no file to be called.
	deviceName = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

	// endings gives each media type's file extension. The system's table would differ from machine to machine.
	endings = map[string]string{
		"text/html": ".html", "application/xhtml+xml": ".html", "text/css": ".css", "text/csv": ".csv",
		"text/javascript": ".js", "application/javascript": ".js", "application/json": ".json",
		"text/xml": ".xml", "application/xml": ".xml", "application/pdf": ".pdf", "image/png": ".png",
		"image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp", "image/svg+xml": ".svg",
	}
	allEndings = append(slices.Compact(slices.Sorted(maps.Values(endings))), ".txt", ".bin")
	gzipEnding = regexp.MustCompile(`(?:\.tar)?\.gz$|\.tgz$|\.svgz$`)
)

// fileName gives pages/SITE/SLUG-HASH and an ending. The hash covers the URL and the content,
// so two results share a name only if they would write the same file.
func fileName(r *task.FetchResult) (stem, ending string) {
	site, urlPath := task.NoSite, ""
	if u, err := task.ParseURL(r.URL); err == nil {
		site, urlPath = task.EscapeSite(u.Site()), strings.ToLower(u.Path())
	}
	if site = strings.TrimRight(site[:min(len(site), 200)], "."); deviceName.MatchString(site) {
		site = "_" + site
	}
	if ending = path.Ext(urlPath); !plainEnding.MatchString(ending) {
		ending = ""
	}
	slug := notInSlug.ReplaceAllString(strings.TrimSuffix(urlPath, ending), "-")
	slug = cmp.Or(strings.Trim(slug[max(0, len(slug)-80):], "-"), "index")
	if r.Page != nil {
		ending = cmp.Or(endings[r.Page.ContentType], ending)
	}
	if ending == "" && r.Page.IsText() {
		ending = ".txt"
	}
	version := r.Digest
	if version == "" || r.Screenshot != nil {
		version = fmt.Sprintf("%q %q %q %d %d", r.Job, r.Key, r.ID, r.Round, r.FetchedAt.UnixNano())
	}
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %s", r.URL, version))
	return fmt.Sprintf("pages/%s/%s-%x", site, slug, hash[:10]), cmp.Or(ending, ".bin")
}

// packedName returns the ending by which a result's URL names a gzip file, or "".
func packedName(r *task.FetchResult) string {
	for _, url := range [...]string{r.FinalURL, r.URL} {
		if u, err := task.ParseURL(url); err == nil {
			if ending := gzipEnding.FindString(strings.ToLower(u.Path())); ending != "" {
				return ending
			}
		}
	}
	return ""
}

// packedEnding is packedName for a gzip file that the server has labelled as an encoding. Inflated, it
// would not be what was published. It is "" if the server has compressed such a file a second time.
func packedEnding(r *task.FetchResult) string {
	if !r.Page.HasBody() || r.Page.Encoding != task.Gzip || r.Outcome != task.OK || packedName(r) == "" {
		return ""
	}
	body, err := r.Page.Open()
	if err != nil {
		return "" // saving it reports that
	}
	defer body.Close()
	if start, _ := io.ReadAll(io.LimitReader(body, 2)); string(start) == "\x1f\x8b" || r.Page.ContentType == "text/html" {
		return ""
	}
	return packedName(r)
}
