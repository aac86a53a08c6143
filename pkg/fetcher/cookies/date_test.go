package cookies

import (
	"testing"
	"time"
)

func TestExpiresIsReadAsRFC6265Says(t *testing.T) {
	const march, none = "2031-03-04 05:06:07", "0001-01-01 00:00:00"
	for date, want := range map[string]string{
		"Tue, 04 Mar 2031 05:06:07 GMT":                    march,
		"Tuesday, 04-MARCH-31 05:06:07 PST":                march,
		"Tue Mar 04 2031 05:06:07 GMT+0100 (CET)":          march,
		"Tue Mar  4 5:6:7 2031":                            march,
		`"4th mar 2031 05:06:07.999Z"`:                     march,
		"05:06:07\t2031/mar/4":                             march,
		"Mär, 4 Mar 2031 05:06:07 08:09:10":                march,
		"4 Mar 2031 05:06:07; expires=never":               march,
		"1 Jan 1999 00:00:00; EXPIRES = 4 Mar 31 05:06:07": march,
		"31 Dec 69 23:59:59":                               "2069-12-31 23:59:59",
		"1 Jan 70 00:00:00":                                "1970-01-01 00:00:00",
		"1 Jan 1601 00:00:00":                              "1601-01-01 00:00:00",
		"29 Feb 2032 00:00:00":                             "2032-02-29 00:00:00",
		"29 Feb 2031 00:00:00":                             none,
		"0 Mar 2031 05:06:07":                              none,
		"4 Mar 1600 05:06:07":                              none,
		"4 Mar 20310 05:06:07":                             none,
		"4 Mar 2031 24:00:00":                              none,
		"4 Mar 2031 05:60:00":                              none,
		"4 Mar 2031 05:06:60":                              none,
		"4 Mar 2031 05:06:007":                             none,
		"4 Mar 2031 05:06":                                 none,
		"2031-03-04T05:06:07Z":                             none,
		"0":                                                none,
	} {
		if got := expiresAttribute(" Path=/; Expires=" + date).Format(time.DateTime); got != want {
			t.Errorf("%s: %s, not %s", date, got, want)
		}
	}
}
