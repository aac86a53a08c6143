// Browsers accept certificates with a negative serial number, and some sites have one.
//go:debug x509negativeserial=1

// Command seeder queues tasks, reads their results and controls jobs. It can also fetch by itself.
package main

import (
	"github.com/fetchpoint/fetchpoint/pkg/worker"
	"github.com/fetchpoint/fetchpoint/pkg/worker/seedercmd"
)

func main() { seedercmd.Main(worker.Config{}) }
