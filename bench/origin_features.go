//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/simplifiedchinese"
)

var undeclaredGBK = must(simplifiedchinese.GBK.NewEncoder().Bytes(bytes.Repeat([]byte("<p>这个页面没有声明它的字符编码，所以抓取程序必须自己判断。</p>\n"), 300)))

// serveFeature answers /KIND/N for the kinds of page that the features scenario needs, and reports whether it has.
func serveFeature(w http.ResponseWriter, r *http.Request) bool {
	kind, number, _ := strings.Cut(r.URL.Path[1:], "/")
	n, _ := strconv.Atoi(number)
	w.Header().Set("Content-Type", "text/html")
	switch kind {
	case "small":
		fmt.Fprint(w, "<p>page ", n)
	case "cookie":
		w.Header().Set("Set-Cookie", "last="+number)
		fmt.Fprint(w, "<p>page ", n)
	case "gbk":
		_, _ = w.Write(undeclaredGBK) // a client that has gone fails its own check
	case "tree":
		for child := range 10 {
			fmt.Fprintf(w, `<a href="/tree/%d">down</a> <a href="/tree/%d">up</a>`, 10*n+child+1, n/(child+2))
		}
	case "app":
		fmt.Fprint(w, `<body><script>fetch("/small/1").then(r => r.text()).then(t => document.body.innerHTML = t)</script>`)
	case "megabytes":
		w.Header().Set("Content-Type", "application/octet-stream")
		for block := make([]byte, 1e6); n > 0; n-- {
			_, _ = w.Write(block)
		}
	default:
		return false
	}
	return true
}
