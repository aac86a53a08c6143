// Package memory measures child processes from outside, where no script can hide what it holds.
package memory
