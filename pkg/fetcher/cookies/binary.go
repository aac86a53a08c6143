package cookies

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The saved form is a version byte and then, for each cookie, its flags, its expiry in
// eight bytes, and its name, value, domain and path, each after its length in two.
const (
	formatVersion = 1
	fixedBytes    = 1 + 8
)

var errDamaged = errors.New("the saved cookies are damaged")

// MarshalBinary returns the saved form, which is at most a few kilobytes over MaxBytes.
func (s *Set) MarshalBinary() ([]byte, error) {
	data := []byte{formatVersion}
	for _, c := range s.cookies {
		data = binary.BigEndian.AppendUint64(append(data, byte(c.flags)), uint64(c.expires))
		for _, text := range c.texts() {
			data = append(binary.BigEndian.AppendUint16(data, uint16(len(*text))), *text...)
		}
	}
	return data, nil
}

// UnmarshalBinary replaces the set with a saved one; no bytes are an empty set. An error leaves it as it was.
func (s *Set) UnmarshalBinary(data []byte) error {
	if len(data) > 0 && data[0] != formatVersion {
		return fmt.Errorf("the saved cookies have format %d, and this version reads format %d", data[0], formatVersion)
	}
	var read Set
	for rest := data[min(len(data), 1):]; len(rest) > 0; {
		if len(rest) < fixedBytes || len(read.cookies) == MaxCookies {
			return errDamaged
		}
		c := cookie{flags: flags(rest[0]), expires: int64(binary.BigEndian.Uint64(rest[1:]))}
		rest = rest[fixedBytes:]
		for _, text := range c.texts() {
			if len(rest) < 2 {
				return errDamaged
			}
			end := 2 + int(binary.BigEndian.Uint16(rest))
			if end > len(rest) {
				return errDamaged
			}
			*text, rest = string(rest[2:end]), rest[end:]
		}
		read.cookies = append(read.cookies, c)
		if !c.wellFormed() || read.size() > MaxBytes {
			return errDamaged
		}
	}
	*s = read
	return nil
}

func (c *cookie) texts() [4]*string { return [...]*string{&c.name, &c.value, &c.domain, &c.path} }
