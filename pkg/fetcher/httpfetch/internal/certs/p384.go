package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"math/big"
	"sync"

	"filippo.io/nistec"
	lru "github.com/hashicorp/golang-lru/v2"
)

// A few intermediates with P-384 keys sign much of the web, and checking one such signature costs as much as
// the rest of a handshake. Most of that is multiplying the key and the generator, which are the same each time.
// So crypto/ecdsa is given a curve that has tables for those two. Nothing here is secret, so time may vary.

const (
	p384Bits   = 384
	windowBits = 6
	// mostTables, of 0.6 MB each, are kept for issuers that are yet to come. An issuer holds on to its own.
	mostTables = 32
)

// multiples has d × 2^(windowBits × i) × a point at [i][d].
type multiples [p384Bits / windowBits][1 << windowBits]*nistec.P384Point

func multiplesOf(point *nistec.P384Point) *multiples {
	table := new(multiples)
	for i := range table {
		sum := nistec.NewP384Point()
		for digit := range table[i] {
			table[i][digit], sum = sum, nistec.NewP384Point().Add(sum, point)
		}
		point = sum
	}
	return table
}

// times takes a scalar of at most p384Bits, and returns (0, 0) for the point at infinity.
func (m *multiples) times(scalar []byte) (x, y *big.Int) {
	k, sum := new(big.Int).SetBytes(scalar), nistec.NewP384Point()
	for i := range m {
		var digit uint
		for bit := range windowBits {
			digit |= k.Bit(i*windowBits+bit) << bit
		}
		sum.Add(sum, m[i][digit])
	}
	coordinates := sum.Bytes()[1:]
	return new(big.Int).SetBytes(coordinates[:len(coordinates)/2]), new(big.Int).SetBytes(coordinates[len(coordinates)/2:])
}

var generator = sync.OnceValue(func() *multiples { return multiplesOf(nistec.NewP384Point().SetGenerator()) })

// keyCurve is P-384 for checking the signatures of one key, which is the only point that it can multiply.
type keyCurve struct {
	elliptic.Curve
	// params is a copy, as crypto/ecdsa tells its own curves by that address.
	params elliptic.CurveParams
	key    func() *multiples
}

func (c *keyCurve) Params() *elliptic.CurveParams { return &c.params }

func (*keyCurve) ScalarBaseMult(scalar []byte) (x, y *big.Int) { return generator().times(scalar) }

func (c *keyCurve) ScalarMult(_, _ *big.Int, scalar []byte) (x, y *big.Int) {
	return c.key().times(scalar)
}

var keyCurves, _ = lru.New[string, *keyCurve](mostTables) // fails only for a size below one

// quickSigner returns a certificate that checks the same signatures as a trusted one, and if it can, sooner.
func quickSigner(trusted *x509.Certificate) *x509.Certificate {
	key, ok := trusted.PublicKey.(*ecdsa.PublicKey)
	if !ok || key.Curve != elliptic.P384() {
		return trusted
	}
	encoded, err := key.Bytes()
	if err != nil {
		return trusted
	}
	curve, known := keyCurves.Get(string(encoded))
	if !known {
		point, err := nistec.NewP384Point().SetBytes(encoded)
		if err != nil {
			return trusted
		}
		curve = &keyCurve{Curve: key.Curve, params: *key.Params(), key: sync.OnceValue(func() *multiples { return multiplesOf(point) })}
		keyCurves.Add(string(encoded), curve)
	}
	quickKey, quick := *key, *trusted
	quickKey.Curve, quick.PublicKey = curve, &quickKey
	return &quick
}
