//go:build !unix

package worker

// descriptorLimit is the size of Windows's default range of local ports, which runs out first.
func descriptorLimit() uint64 { return 16_384 }
