package charset_test

import (
	"testing"

	"github.com/fetchpoint/fetchpoint/internal/web/charset"
)

func TestRelabelHTML(t *testing.T) {
	const untouched = `<meta name="description" content="charset=gbk"><script>write('<meta charset="gbk">')</script>`
	for page, want := range map[string]string{
		`<meta charset="Shift_JIS">`: `<meta charset="utf-8">`,
		`<meta charset="UTF-8">`:     `<meta charset="UTF-8">`,
		`<meta content="text/html; CHARSET=gbk" http-equiv="Content-Type">`: `<meta content="text/html; CHARSET=utf-8" http-equiv="Content-Type">`,
	} {
		if got := charset.RelabelHTML(untouched + page + "梨"); got != untouched+want+"梨" {
			t.Errorf("%s became %s", page, got)
		}
	}
}
