// Package simulation runs whole fleets of real workers on a virtual clock, with models of NATS and
// the web, through mixtures of faults, and checks Fetchpoint's promises. A seed replays exactly.
// docs/guarantees.md says how to run it.
package simulation
