//go:build linux

package main

import (
	"bufio"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
)

// workload is a list of pages, each given by the number of its site.
type workload struct {
	sites    []int32
	https    bool
	waitMS   int
	shuffled bool
}

// evenly gives each of some sites the same number of pages.
func evenly(sites, pagesEach int) []int32 {
	list := make([]int32, 0, sites*pagesEach)
	for i := range sites * pagesEach {
		list = append(list, int32(i/pagesEach))
	}
	return list
}

// skewed gives the site of rank r pages in proportion to 1/r^exponent, and at least least.
func skewed(sites int, top, exponent float64, least int) (list []int32) {
	for site := range sites {
		for range max(int(top/math.Pow(float64(site+1), exponent)), least) {
			list = append(list, int32(site))
		}
	}
	return list
}

// write returns the path of a file of the workload's URLs.
func (b *bench) write(w workload) string {
	random := rand.New(rand.NewPCG(b.seed, 0))
	if w.shuffled {
		random.Shuffle(len(w.sites), func(i, j int) { w.sites[i], w.sites[j] = w.sites[j], w.sites[i] })
	}
	scheme, port, query := "http", b.origin.httpPort, ""
	if w.https {
		scheme, port = "https", b.origin.httpsPort
	}
	if w.waitMS > 0 {
		query = fmt.Sprint("?wait=", w.waitMS)
	}
	file := must(os.Create(b.path("urls.txt")))
	lines := bufio.NewWriter(file)
	for i, site := range w.sites {
		fmt.Fprintf(lines, "%s://127.%d.%d.%d:%d/page/%d/%d%s\n",
			scheme, 1+site/62500, site/250%250, 1+site%250, port, random.IntN(len(b.origin.plain)), i, query)
	}
	check(lines.Flush())
	check(file.Close())
	return file.Name()
}
