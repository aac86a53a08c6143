package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func newP384Signer(t testing.TB) (*ecdsa.PrivateKey, *ecdsa.PublicKey) {
	private, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	quick, _ := quickSigner(&x509.Certificate{PublicKey: &private.PublicKey}).PublicKey.(*ecdsa.PublicKey)
	if _, tabled := quick.Curve.(*keyCurve); !tabled {
		t.Fatal("the key has no tables")
	}
	return private, quick
}

func TestTablesMultiplyAsTheCurveDoes(t *testing.T) {
	order := elliptic.P384().Params().N
	edges := [][]byte{nil, {1}, {64}, order.Bytes(), new(big.Int).Sub(order, big.NewInt(1)).Bytes()}
	rapid.Check(t, func(t *rapid.T) {
		scalar := rapid.OneOf(rapid.SampledFrom(edges), rapid.SliceOfN(rapid.Byte(), 47, 48)).Draw(t, "scalar")
		x, y := generator().times(scalar)
		if wantX, wantY := elliptic.P384().ScalarBaseMult(scalar); x.Cmp(wantX) != 0 || y.Cmp(wantY) != 0 { //nolint:staticcheck // it is what the tables stand in for
			t.Fatalf("got (%x, %x), want (%x, %x)", x, y, wantX, wantY)
		}
	})
}

func TestAQuickSignerAcceptsOnlyItsOwnSignatures(t *testing.T) {
	private, quick := newP384Signer(t)
	_, other := newP384Signer(t)
	rapid.Check(t, func(t *rapid.T) {
		hash := rapid.SliceOfN(rapid.Byte(), 32, 48).Draw(t, "hash")
		signature, err := ecdsa.SignASN1(rand.Reader, private, hash)
		if err != nil || !ecdsa.VerifyASN1(quick, hash, signature) || ecdsa.VerifyASN1(other, hash, signature) {
			t.Fatalf("the signature %x is not of just its key (%v)", signature, err)
		}
		target := rapid.SampledFrom([][]byte{hash, signature}).Draw(t, "target")
		target[rapid.IntRange(0, 31).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		if ecdsa.VerifyASN1(quick, hash, signature) {
			t.Fatal("it holds after a change")
		}
	})
}

func BenchmarkP384(b *testing.B) {
	private, quick := newP384Signer(b)
	hash := []byte(rand.Text() + rand.Text())[:48]
	signature, err := ecdsa.SignASN1(rand.Reader, private, hash)
	if err != nil {
		b.Fatal(err)
	}
	for name, key := range map[string]*ecdsa.PublicKey{"tables": quick, "standard": &private.PublicKey} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ecdsa.VerifyASN1(key, hash, signature)
			}
		})
	}
}
