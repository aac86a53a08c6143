package cookies_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/cookies"
)

func TestASeriesOfCookiesKeepsTheHeaderShortAndTheLoginAlive(t *testing.T) {
	var random *rand.Rand
	word := func(length int) string {
		letters := make([]byte, length)
		for i := range letters {
			letters[i] = byte('a' + random.IntN(26))
		}
		return string(letters)
	}
	for name, junk := range map[string]func(i int) string{
		"numbered":        func(i int) string { return fmt.Sprintf("seen%d=%s", i, word(90)) },
		"tiny":            func(i int) string { return fmt.Sprintf("c%d=1", i) },
		"huge":            func(i int) string { return fmt.Sprintf("state%d=%s", i, word(3500)) },
		"like the login":  func(i int) string { return fmt.Sprintf("session_%d=%s; HttpOnly", i, word(32)) },
		"random":          func(int) string { return word(12+random.IntN(20)) + "=" + word(100+random.IntN(300)) },
		"random and long": func(int) string { return word(12+random.IntN(20)) + "=" + word(600+random.IntN(400)) },
		"a path each":     func(i int) string { return fmt.Sprintf("viewed=%s; Path=/item/%d", word(32), i) },
	} {
		for seed := range uint64(4) {
			loginAt := int(seed%2) * 100
			random = rand.New(rand.NewPCG(seed, 2)) // for each case, as the map's order varies
			var s cookies.Set
			login := "session=" + word(32)
			for i := range 400 {
				line := junk(i)
				if i == loginAt {
					line = login + "; Path=/"
				}
				s.Apply(at(home), []string{line}, now)
				if sent := header(&s, home, now); len(sent) > 7000 || i >= loginAt && !strings.Contains(sent, login) {
					t.Fatalf("%s, answer %d: %d bytes, with the login: %t", name, i, len(sent), strings.Contains(sent, login))
				}
			}
		}
	}
}

func TestALongHeaderThatASiteAsksForIsKept(t *testing.T) {
	var s cookies.Set
	chunk := strings.Repeat("x", 3900)
	s.Apply(at(home), []string{"auth.0=" + chunk, "auth.1=" + chunk, "auth.2=" + chunk}, now)
	s.Apply(at(home), []string{"auth.csrf=12345678"}, now)
	s.Apply(at(home), []string{"auth.0=y" + chunk}, now)
	if s.Len() != 4 {
		t.Errorf("%d cookies are left of 4", s.Len())
	}
}
